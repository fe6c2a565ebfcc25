"""The machine's cards, as the front knows them without ever initialising CUDA."""

import logging
import threading
from collections.abc import Callable

from graphferry.runtime.cuda import contexts
from graphferry.runtime.cuda.cards import NO_DRIVER, Survey
from graphferry.runtime.options import has_nvidia_driver
from graphferry.server.settings import Settings

log = logging.getLogger(__name__)

# Of a card. The rest is for the contexts, cuDNN's and cuBLAS's own memory, and a new version's trial.
_USUAL_SHARE = 0.8


class Gpus:
    def __init__(self, settings: Settings, take_survey: Callable[[], Survey]) -> None:
        self.budgets: dict[int, int] = {}  # by usable card, once they have been surveyed
        self.has_local_models = False  # which run in the front, on one of them
        self._settings = settings
        self._take_survey = take_survey
        self._surveying = threading.Lock()
        self._survey: Survey | None = None

    @property
    def is_lost_for_good(self) -> bool:
        return self.has_local_models and contexts.loss() is not None

    def survey(self) -> Survey:
        """Only the first call looks."""
        if self._settings.device == "cpu":
            return Survey(problem="--device is cpu")
        if not has_nvidia_driver():
            return NO_DRIVER
        with self._surveying:
            if self._survey is None:
                self._survey = survey = self._take_survey()
                self.budgets = {card: self._budget(survey.cards[card].memory_bytes) for card in survey.usable}
                if survey.usable:
                    log.info("found %s", survey)
                elif self._settings.device == "auto":
                    log.warning("using the CPU, since CUDA is not available: %s", survey)
            return self._survey

    def _budget(self, card_bytes: int) -> int:
        share = self._settings.tf_serving.gpu_memory_fraction or _USUAL_SHARE
        return min(self._settings.gpu_memory_bytes or max(1, int(share * card_bytes)), card_bytes)
