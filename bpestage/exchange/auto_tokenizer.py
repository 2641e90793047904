"""When transformers' AutoTokenizer overrules a folder's class, or has no exact file to read."""

from dataclasses import replace

from bpestage.core.errors import excerpt
from bpestage.text.model_settings import MARKED, ModelSettings
from bpestage.text.pipeline import EVERY, Pipeline
from bpestage.text.splits import REGEX, Split
from bpestage.text.templates import frame_of

# Qwen3.5's words take in combining marks. Otherwise its pattern is Qwen2's.
_QWEN35_WORDS = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
QWEN_SPLITS = {"qwen2": Split("cl100k", digits=1), "qwen35": Split(REGEX, _QWEN35_WORDS)}

# By the model type in config.json, the class that is used whichever class the folder names.
IMPOSED_CLASSES = {
    "qwen2": "qwen2",
    **dict.fromkeys(["qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp"], "qwen35"),
    "hyperclovax_vision_v2": "gpt2",
    "siglip2": "siglip2",
}
# Each of those classes takes only the tokens and the merges from the folder, and builds the rest.
IMPOSED_PIPELINES = {
    **{kind: Pipeline(split=split).with_normal_form("nfc") for kind, split in QWEN_SPLITS.items()},
    "gpt2": Pipeline(split=Split("gpt2")),
    "siglip2": Pipeline(
        normalizers=({"type": "Lowercase"},),
        model=ModelSettings(spelling=MARKED, unknown="<unk>", fuses_unknown=True),
    ),
}

# For these model types, the folder's class is ignored, and the tokenizers library reads the file.
_GENERIC = """
    EvollaModel arctic aria beam bigbird_pegasus canary chatlm cohere_asr ernie4_5 ernie4_5_moe
    flex_olmo fuyu glm glm4 glm4_moe glm4_moe_lite glm4v glm4v_moe glm_image glmasr got_ocr2
    gpt_bigcode gradium_phonon_tts granite granitemoe granitemoehybrid granitemoeshared h2ovl_chat
    hyperclovax hyperclovax_vlm internlm2 internlm3 iquestcoder jamba kimi_k25 kimi_linear kosmos-2
    llava llava_next mimo_v2_flash minicpm3 minicpm_ocr minicpmv minicpmv4_6 minicpmv4_7 minimax_m2
    ministral ministral3 mistral mistral3 mistral_large4 mixtral modernbert modernbert-decoder molmo
    molmo2 nemo_speechlm nemotron nvfp4 nystromformer olmo2 olmo3 olmo_hybrid omniasr opencua
    openvla paddleocr_vl pegasus_x persimmon phi3 phi3_v phimoe pix2struct pixtral pocket_tts
    smolvlm stablelm step3_vl umt5 vipllava voxtral voxtral_realtime xlm-roberta-xl
"""
READ_AS_THEY_ARE = frozenset(_GENERIC.split())


def class_that_builds(pipeline: Pipeline) -> str:
    """The imposed class whose pipeline this is, or "" if it is that of none."""
    bare = replace(pipeline, added=(), template=None, kept={})
    return next((kind for kind, imposed in IMPOSED_PIPELINES.items() if imposed == bare), "")


def why_no_sentencepiece(pipeline: Pipeline) -> str | None:
    """What transformers' class for a SentencePiece file cannot do as this pipeline does."""
    own = pipeline.user_defined_pieces
    start = pipeline.kept.get("config", {}).get("bos_token")
    if pipeline.normal_form:
        return f"SentencePiece cannot apply {pipeline.normal_form.upper()} before its own rules"
    if pipeline.prefix not in ("", EVERY):
        return "SentencePiece cannot leave out the leading space before a space"
    if frame_of(pipeline.template) not in (([], []), ([start], [])):
        return "beside SentencePiece, a template can only add the `bos` token"
    for token in pipeline.added:
        if token.single_word or (token.normalized and token.content not in own):
            return f"SentencePiece cannot find the added token {excerpt(token.content)} as we do"
    return None
