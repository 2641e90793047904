"""Link finished store files under their readable names."""

from bpestage.plan.links import publish
from bpestage.stages.runner import execute

if __name__ == "__main__":
    execute(lambda store, job, _: publish(store, job))
