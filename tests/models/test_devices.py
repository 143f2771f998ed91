"""What is asked of a GPU. No GPU is needed to see it."""

import os

import pytest
import torch

from helpers import make_source
from hyperqa.flows import api
from hyperqa.models.devices import has_bfloat16
from hyperqa.models.segments import running_sum, scattered_max, segment_max, triangular_sum
from hyperqa.tasks.experiments import fitting, questions

CUDA = torch.device("cuda")


@pytest.mark.parametrize("native", [False, True])
def test_bfloat16_is_used_only_where_the_gpu_has_it(monkeypatch, native):
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation=True: native or including_emulation)
    assert has_bfloat16(CUDA) == native


def test_a_run_on_a_gpu_asks_for_algorithms_that_repeat(monkeypatch, tmp_path, warehouse):
    seen = []
    splitting = questions.labelled_questions

    def watched(*arguments):
        seen.append((torch.are_deterministic_algorithms_enabled(), os.environ.get("CUBLAS_WORKSPACE_CONFIG")))
        return splitting(*arguments)

    monkeypatch.setattr(os, "environ", {k: v for k, v in os.environ.items() if k != "CUBLAS_WORKSPACE_CONFIG"})
    monkeypatch.setattr(fitting, "best_device", lambda: CUDA)
    monkeypatch.setattr(questions, "labelled_questions", watched)
    api.build(make_source(tmp_path / "s", questions=[("Where is Paris?", "France", "train")]), warehouse=warehouse)
    api.train(warehouse=warehouse, model="mlp", epochs=1)
    assert seen == [(True, ":4096:8")] and not torch.are_deterministic_algorithms_enabled()


def test_the_forms_that_repeat_on_a_gpu_give_the_same_values():
    torch.manual_seed(0)
    rows = torch.randn(40, 5)
    segment = 2 * torch.randint(4, (40,))  # the odd ones are empty
    torch.testing.assert_close(scattered_max(rows, segment, 9), segment_max(rows, segment, 9))
    torch.testing.assert_close(triangular_sum(rows), running_sum(rows))
