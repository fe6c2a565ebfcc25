"""Kernels that forget `allocate_outputs`, on the CPU and, in the emulator, on CUDA."""

import numpy as np
import pytest

from graphferry.custom_ops import CustomOp
from graphferry.custom_ops.header import cpp_header
from support.native_build import EMULATOR_FLAGS, as_one_file, cxx
from support.native_host import CPU, CUDA, HOST, Host

X = np.float32([1, 2, 3])
KERNELS = """
#include "declarations.h"
#include "graphferry/cuda.h"
#include "graphferry/entry_point.h"

__global__ void twice(const float* x, float* y, int n) {
  if (gf::thread_index() < n) y[gf::thread_index()] = 2 * x[gf::thread_index()];
}

template <class Declared>
struct Forgetful : Declared {
  void run(gf::CpuCall&) { for (int i = 0; i < this->n; ++i) this->y[i] = 2 * this->x[i]; }
  void run(gf::CudaCall& call) { gf::launch(call, twice, 1, this->x, this->y, this->n); }
};

struct OnlyOnCpu : Forgetful<gf::declared::OnlyOnCpu> {
  using Forgetful::run;
  void run(gf::CpuCall& call) {
    if (n == 0) return;
    allocate_outputs(call, n);
    Forgetful::run(call);
  }
};

const gf::Registration<Forgetful<gf::declared::Sized>> sized;
const gf::Registration<Forgetful<gf::declared::Finding>> finding;
const gf::Registration<OnlyOnCpu> only_on_cpu;
"""


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("forgetful")
    sizes = {"Sized": "n", "Finding": "found", "OnlyOnCpu": "found"}
    ops = [CustomOp(name, {"x": "float32[n]"}, {"y": f"float32[{size}]"}) for name, size in sizes.items()]
    (folder / "declarations.h").write_text(cpp_header(ops))
    (folder / "kernels.cc").write_text(KERNELS)
    unit = as_one_file([folder / "kernels.cc", HOST], folder / "host.cc")
    cxx(*EMULATOR_FLAGS, "-Wno-subobject-linkage", unit, "-o", folder / "host")
    return lambda name, provider, x=X: Host(folder / "host").run(name, provider, [([x], {})])[0]


@pytest.mark.parametrize("provider", [CPU, CUDA])
def test_outputs_of_known_sizes_are_ready(run, provider):
    assert run("Sized", provider).outputs[0].tolist() == [2, 4, 6]


@pytest.mark.parametrize(("name", "provider"), [("Finding", CPU), ("Finding", CUDA), ("OnlyOnCpu", CUDA)])
def test_a_kernel_that_never_passes_its_sizes_is_not_run(run, name, provider):
    assert "must call allocate_outputs(call, found)" in run(name, provider).error


def test_a_kernel_that_returns_too_early_fails_that_call(run):
    assert run("OnlyOnCpu", CPU).outputs[0].tolist() == [2, 4, 6]
    assert "returned without calling allocate_outputs" in run("OnlyOnCpu", CPU, X[:0]).error
