"""Link finished store files under their readable names."""

from bpestage.stages.runner import execute
from bpestage.store.requests import fulfil

if __name__ == "__main__":
    execute(lambda store, job, *_: fulfil(store, job))
