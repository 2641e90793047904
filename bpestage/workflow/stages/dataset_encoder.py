"""Builds the encoder that a dataset's job names, for the stages that need one."""

from pathlib import Path

from bpestage.core.digests import digest_file
from bpestage.datasets.chats.settings import ChatSettings
from bpestage.datasets.encoding import DatasetEncoder
from bpestage.datasets.frame import Frame
from bpestage.datasets.spec import Encoding
from bpestage.exchange.token_lists import read_token_list
from bpestage.tokenizer.vocabulary_files import read_vocabulary
from bpestage.workflow.stages.runner import Stage, check_unchanged


def encoder_of(stage: Stage) -> DatasetEncoder:
    options = Encoding.among(stage.settings)
    if "token_list" not in stage.settings:
        chats = ChatSettings(**stage.settings["chats"]) if "chats" in stage.settings else None
        frame = Frame(**stage.settings.get("frame", {}))
        return DatasetEncoder(read_vocabulary(stage.input("model")), options, chats, frame)
    path = Path(stage.hints["tokenizer"]).expanduser()
    tokens = read_token_list(path)
    check_unchanged(str(path), stage.settings["token_list"], digest_file(path))
    return DatasetEncoder(tokens, options)
