"""Link finished store files under their readable names."""

from bpestage.workflow.stages.runner import execute
from bpestage.workflow.store.requests import fulfil

if __name__ == "__main__":
    execute(lambda store, job, *_: fulfil(store, job))
