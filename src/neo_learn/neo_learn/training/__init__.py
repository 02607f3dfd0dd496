"""What NeoForce and the policies share: options, batches, the loop and checkpoints."""

from neo_learn.training.corpus import Source
from neo_learn.training.data import Data, load
from neo_learn.training.feeds import Batch, Rows
from neo_learn.training.job import Job
from neo_learn.training.loop import Result, train
from neo_learn.training.reading import Read
from neo_learn.training.settings import Settings, add_arguments, session

__all__ = [
    "Batch",
    "Data",
    "Job",
    "Read",
    "Result",
    "Rows",
    "Settings",
    "Source",
    "add_arguments",
    "load",
    "session",
    "train",
]
