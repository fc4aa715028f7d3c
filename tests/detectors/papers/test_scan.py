import importlib.util
import os
import subprocess
import sys

import pytest
import torch
from helpers import plain_scan
from helpers.plain_scan import check_against_the_loop, operands

from leafdata.detectors.papers import scan
from leafdata.detectors.papers.scan import for_export

needs_triton = pytest.mark.skipif(not importlib.util.find_spec("triton"), reason="Triton is not installed")
SHAPES = [(2, 12, 16, 64), (1, 7, 11, 128, 3), (3, 1, 2, 64)]


@pytest.mark.slow
@pytest.mark.parametrize("scanner", [scan.selective_scan, for_export.scan], ids=["numba", "for export"])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("step_bias", [-9.0, -2.0, 30.0], ids=["long memory", "usual", "decays that underflow"])
def test_values_and_gradients_are_those_of_a_plain_loop(scanner, shape, step_bias):
    check_against_the_loop(scanner, operands(*shape, step_bias=step_bias))


@pytest.mark.slow
def test_the_whole_length_of_a_640_px_picture():
    given = operands(1, 160, 160, 64, step_bias=-6.0)
    with torch.no_grad():
        torch.testing.assert_close(scan.selective_scan(given), for_export.scan(given), rtol=1e-3, atol=1e-3)


def test_a_value_that_is_no_number_is_not_hidden():
    given = operands(1, 4, 4, 64)
    given.step_bias.data[0, 0] = torch.nan
    assert scan.selective_scan(given).isnan().any()


@pytest.mark.slow
@needs_triton
def test_the_triton_kernels_in_its_interpreter():
    subprocess.run([sys.executable, plain_scan.__file__], env=os.environ | {"TRITON_INTERPRET": "1"}, check=True)


@pytest.mark.slow
@needs_triton
def test_the_triton_kernels_compile_for_a_real_card(monkeypatch, tmp_path):
    import triton
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    monkeypatch.setenv("TRITON_CACHE_DIR", str(tmp_path))
    built = []

    def compile_only(kernel, *arguments, grid, warmup, num_warps, **keywords):
        given = dict(zip(kernel.arg_names, arguments, strict=False)) | keywords
        constants = {name: value for name, value in given.items() if not isinstance(value, torch.Tensor)}
        signature = {name: "constexpr" if name in constants else "*fp32" for name in kernel.arg_names}
        source, card = ASTSource(kernel, signature, constants), GPUTarget("cuda", 86, 32)
        built.append(triton.compile(source, card, {"num_warps": num_warps}).asm["cubin"])

    monkeypatch.setattr(triton.JITFunction, "run", compile_only)
    scan.scan_with(scan.kernels("on_cuda"), operands(1, 160, 160, 64)).sum().backward()
    assert len(set(built)) == 6


@pytest.mark.gpu
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("triton_works", [True, False])
def test_on_a_card_with_triton_and_without(shape, triton_works, monkeypatch):
    if triton_works:
        assert scan.triton_works(torch.device("cuda:0"))
    monkeypatch.setattr(scan, "triton_works", lambda _: triton_works)
    check_against_the_loop(scan.selective_scan, operands(*shape, device="cuda:0"))
