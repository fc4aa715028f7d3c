"""The selective scan in Triton. One program takes one chunk of one picture along one direction, for 64 channels.

Each pass is three launches: what every chunk hands on from a zero start, the true start of each, and the real work.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from leafdata.detectors.papers.scan.operands import DIRECTIONS, STATES, Operands

_CHUNK, _BLOCK = 64, 64


class _Launch:
    def __init__(self, operands: Operands) -> None:
        pictures, height, width, self.channels = operands.values.shape
        if self.channels % _BLOCK:
            raise ValueError(f"SS2D needs a width that is a multiple of {_BLOCK // 2}, not {self.channels // 2}")
        self.operands, self.rank = operands, operands.step_weight.shape[1]
        self.grid = (triton.cdiv(height * width, _CHUNK), self.channels // _BLOCK, pictures * DIRECTIONS)
        self.sizes = {"height": height, "width": width, "channels": self.channels, "rank": self.rank}
        self.sizes |= {"ranks": triton.next_power_of_2(self.rank), "states": STATES, "block": _BLOCK, "length": _CHUNK}

    def __call__(self, kernel: Any, *tensors: Tensor, **switches: bool) -> None:
        with torch.cuda.device_of(self.operands.values):
            kernel[self.grid](*self.operands, *tensors, **self.sizes, **switches, num_warps=2)

    def per_chunk(self, rows: int) -> Tensor:
        return self.operands.values.new_empty(self.grid[2], self.grid[0], rows, self.channels)

    def per_direction(self) -> Tensor:
        pictures, *rest = self.operands.values.shape
        return self.operands.values.new_empty(pictures, DIRECTIONS, *rest)

    def incoming(self, driver: Tensor, backwards: bool) -> Tensor:
        """What reaches each chunk from those before it: the state or, backwards, the state's gradient."""
        handed, steps = self.per_chunk(STATES), self.per_chunk(1)
        self(_hand_on, driver, handed, steps, backwards=backwards)
        with torch.cuda.device_of(handed):
            _carry[(STATES, *self.grid[1:])](
                handed, steps, self.operands.rates, self.grid[0], self.channels, STATES, _BLOCK, backwards, num_warps=2
            )
        return handed


def forward(operands: Operands) -> tuple[Tensor, Tensor]:
    launch = _Launch(operands)
    starts, outputs = launch.incoming(operands.values, backwards=False), launch.per_direction()
    launch(_forward, starts, outputs)
    return outputs.sum(1), starts


def backward(operands: Operands, starts: Tensor, output_gradient: Tensor) -> Operands:
    launch = _Launch(operands)
    of_ends, of_values = launch.incoming(output_gradient, backwards=True), launch.per_direction()
    of_selection = operands.selection.new_empty(launch.grid[1], *operands.selection.shape)
    of_parameters = launch.per_chunk(launch.rank + STATES + 2)
    launch(_backward, starts, of_ends, output_gradient, of_values, of_selection, of_parameters)
    sums = of_parameters.unflatten(0, (-1, DIRECTIONS)).sum((0, 2))
    of_weight, of_bias, of_rates, of_skip = sums.split([launch.rank, 1, STATES, 1], 1)
    return Operands(of_values.sum(1), of_selection.sum(0), of_weight, of_bias[:, 0], of_rates, of_skip[:, 0])


# In the kernels `e` indexes channels, `n` states and `r` the rank; `of_x` is the gradient of x.

# If it may not count on aligned tensors, Triton gives each thread one channel with all its states. Then no thread waits
# for another.
_jit_by_channel = triton.jit(do_not_specialize_on_alignment=range(8))


@triton.jit
def _parameters(step_weight, step_bias, rates, e, n, r, channels, rank, states):
    direction = tl.program_id(2) % 4
    weight = tl.load(step_weight + (direction * rank + r[:, None]) * channels + e, r[:, None] < rank, 0.0)
    rate = tl.load(rates + (direction * states + n[:, None]) * channels + e)
    return weight, tl.load(step_bias + direction * channels + e), rate


@triton.jit
def _locate(t, height, width, length):
    """Step `t` of this chunk: its pixel, counted through the batch; its row in `selection` and in an array that has
    each direction apart; and whether it lies inside the picture."""
    route, area = tl.program_id(2).to(tl.int64), height * width
    place = tl.program_id(0) * length + t
    inside = tl.where(place < area, True, False)  # Triton's interpreter takes a bare comparison for an integer
    place = tl.minimum(place, area - 1)
    place = tl.where(route % 2 == 1, area - 1 - place, place)
    place = tl.where(route % 4 >= 2, place % height * width + place // height, place)
    pixel = route // 4 * area + place
    return pixel, pixel * 4 + route % 4, route * area + place, inside


@triton.jit
def _select(selection, row, inside, weight, bias, n, r, rank, states):
    """A pixel's d, B and C, and its step before and after softplus. Past the picture's end the step is zero."""
    own = selection + row * (rank + 2 * states)
    drive = tl.load(own + r, r < rank, 0.0)
    raw = tl.sum(drive[:, None] * weight, 0) + bias
    small = tl.exp(-tl.abs(raw))
    series = small * (1 - small * (0.5 - small * (1 / 3 - small * 0.25)))  # where 1 + small would lose its digits
    step = tl.maximum(raw, 0.0) + tl.where(small < 0.03, series, tl.log(1 + small))
    return drive, tl.load(own + rank + n), tl.load(own + rank + states + n), raw, tl.where(inside, step, 0.0)


@triton.jit
def _decay(step, rate):
    return tl.exp2(step * (rate * 1.4426950408889634))  # one instruction, where `exp` takes five


@triton.jit
def _of_chunk(array, rows, channels):
    return array + (tl.program_id(2).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)) * rows * channels


@_jit_by_channel
def _hand_on(
    values, selection, step_weight, step_bias, rates, skip, driver, handed, steps,
    height: tl.constexpr, width: tl.constexpr, channels: tl.constexpr, rank: tl.constexpr, ranks: tl.constexpr,
    states: tl.constexpr, block: tl.constexpr, length: tl.constexpr, backwards: tl.constexpr,
):  # fmt: skip
    e, n, r = tl.program_id(1) * block + tl.arange(0, block), tl.arange(0, states), tl.arange(0, ranks)
    weight, bias, rate = _parameters(step_weight, step_bias, rates, e, n, r, channels, rank, states)
    state, step_sum = tl.zeros((states, block), tl.float32), tl.zeros((block,), tl.float32)
    for turn in range(length):
        pixel, row, _, inside = _locate(length - 1 - turn if backwards else turn, height, width, length)
        _drive, inputs, outputs, _raw, step = _select(selection, row, inside, weight, bias, n, r, rank, states)
        driven = tl.load(driver + pixel * channels + e, inside, 0.0)
        if backwards:
            state = _decay(step, rate) * (state + outputs[:, None] * driven)
        else:
            state = _decay(step, rate) * state + inputs[:, None] * (step * driven)
        step_sum += step
    tl.store(_of_chunk(handed, states, channels) + n[:, None] * channels + e, state)
    tl.store(_of_chunk(steps, 1, channels) + e, step_sum)


@triton.jit
def _carry(
    handed, steps, rates,
    chunks: tl.constexpr, channels: tl.constexpr, states: tl.constexpr, block: tl.constexpr, backwards: tl.constexpr,
):  # fmt: skip
    """Replaces what each chunk hands on by what reaches it."""
    n, e, route = tl.program_id(0), tl.program_id(1) * block + tl.arange(0, block), tl.program_id(2).to(tl.int64)
    rate, state = tl.load(rates + (route % 4 * states + n) * channels + e), tl.zeros((block,), tl.float32)
    for turn in range(chunks):
        chunk = route * chunks + (chunks - 1 - turn if backwards else turn)
        own = tl.load(handed + (chunk * states + n) * channels + e)
        tl.store(handed + (chunk * states + n) * channels + e, state)
        state = tl.exp(tl.load(steps + chunk * channels + e) * rate) * state + own


@_jit_by_channel
def _forward(
    values, selection, step_weight, step_bias, rates, skip, starts, results,
    height: tl.constexpr, width: tl.constexpr, channels: tl.constexpr, rank: tl.constexpr, ranks: tl.constexpr,
    states: tl.constexpr, block: tl.constexpr, length: tl.constexpr,
):  # fmt: skip
    e, n, r = tl.program_id(1) * block + tl.arange(0, block), tl.arange(0, states), tl.arange(0, ranks)
    weight, bias, rate = _parameters(step_weight, step_bias, rates, e, n, r, channels, rank, states)
    direct = tl.load(skip + tl.program_id(2) % 4 * channels + e)
    state = tl.load(_of_chunk(starts, states, channels) + n[:, None] * channels + e)
    for t in range(length):
        pixel, row, apart, inside = _locate(t, height, width, length)
        _drive, inputs, outputs, _raw, step = _select(selection, row, inside, weight, bias, n, r, rank, states)
        value = tl.load(values + pixel * channels + e)
        state = _decay(step, rate) * state + inputs[:, None] * (step * value)
        tl.store(results + apart * channels + e, tl.sum(outputs[:, None] * state, 0) + direct * value, inside)


@triton.jit
def _backward(
    values, selection, step_weight, step_bias, rates, skip,
    starts, of_ends, of_output, of_values, of_selection, of_parameters,
    height: tl.constexpr, width: tl.constexpr, channels: tl.constexpr, rank: tl.constexpr, ranks: tl.constexpr,
    states: tl.constexpr, block: tl.constexpr, length: tl.constexpr,
):  # fmt: skip
    """No state is stored. The gradient q of a step's exponent would need the state and its gradient at once, but

        q[t] = q[t + 1] + (state[t] * what the output asks of it) - (of_state[t] * what flowed in),

    so a forward sweep sums the first kind of term, and a backward sweep the second.
    """
    e, n, r = tl.program_id(1) * block + tl.arange(0, block), tl.arange(0, states), tl.arange(0, ranks)
    weight, bias, rate = _parameters(step_weight, step_bias, rates, e, n, r, channels, rank, states)
    direct, features = tl.load(skip + tl.program_id(2) % 4 * channels + e), rank + 2 * states
    of_selection += tl.program_id(1).to(tl.int64) * tl.num_programs(2) * (height * width) * features
    state = tl.load(_of_chunk(starts, states, channels) + n[:, None] * channels + e)
    asked, of_rate = tl.zeros((states, block), tl.float32), tl.zeros((states, block), tl.float32)
    for t in range(length):
        pixel, row, apart, inside = _locate(t, height, width, length)
        _drive, inputs, outputs, _raw, step = _select(selection, row, inside, weight, bias, n, r, rank, states)
        tl.store(of_values + apart * channels + e, tl.sum(asked * rate, 0), inside)  # parked for the second sweep
        of_rate -= asked * step
        state = _decay(step, rate) * state + inputs[:, None] * (step * tl.load(values + pixel * channels + e))
        weighed = state * tl.load(of_output + pixel * channels + e, inside, 0.0)
        tl.store(of_selection + row * features + rank + states + n, tl.sum(weighed, 1), inside)
        asked += outputs[:, None] * weighed
    tl.debug_barrier()
    of_state = tl.load(_of_chunk(of_ends, states, channels) + n[:, None] * channels + e)
    remaining = asked + of_state * state
    of_weight = tl.zeros((ranks, block), tl.float32)
    of_bias, of_direct = tl.zeros((block,), tl.float32), tl.zeros((block,), tl.float32)
    for turn in range(length):
        pixel, row, apart, inside = _locate(length - 1 - turn, height, width, length)
        drive, inputs, outputs, raw, step = _select(selection, row, inside, weight, bias, n, r, rank, states)
        value = tl.load(values + pixel * channels + e)
        of_result = tl.load(of_output + pixel * channels + e, inside, 0.0)
        of_state += outputs[:, None] * of_result
        flowed = of_state * (step * value)
        tl.store(of_selection + row * features + rank + n, tl.sum(flowed, 1), inside)
        remaining -= inputs[:, None] * flowed
        of_rate += remaining * step
        of_inflow = tl.sum(of_state * inputs[:, None], 0)
        of_step = tl.sum(remaining * rate, 0) - tl.load(of_values + apart * channels + e, inside, 0.0)
        of_raw = tl.where(inside, (of_step + of_inflow * value) * tl.sigmoid(raw), 0.0)
        tl.debug_barrier()
        tl.store(of_values + apart * channels + e, of_inflow * step + direct * of_result, inside)
        tl.store(of_selection + row * features + r, tl.sum(of_raw * weight, 1), inside & (r < rank))
        of_weight += drive[:, None] * of_raw
        of_bias += of_raw
        of_direct += of_result * value
        of_state *= _decay(step, rate)
    own = _of_chunk(of_parameters, rank + states + 2, channels) + e
    tl.store(own[None, :] + r[:, None] * channels, of_weight, r[:, None] < rank)
    tl.store(own + rank * channels, of_bias)
    tl.store(own[None, :] + (rank + 1 + n[:, None]) * channels, of_rate)
    tl.store(own + (rank + 1 + states) * channels, of_direct)
