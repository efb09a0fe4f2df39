"""PyOpenCL's own kernels against NumPy, on the first platform: with_pyopencl.py [CHECK...]."""

import sys

import numpy as np
import pyopencl as cl
import pyopencl.algorithm
import pyopencl.array as gpu
import pyopencl.clmath
import pyopencl.clrandom
from pyopencl.elementwise import ElementwiseKernel
from pyopencl.reduction import ReductionKernel
from pyopencl.scan import GenericScanKernel, InclusiveScanKernel

context = cl.Context(cl.get_platforms()[0].get_devices())
queue = cl.CommandQueue(context)
COUNT = 100_003
reals = np.random.default_rng(1).random(COUNT, np.float32)
integers = np.random.default_rng(2).integers(-1000, 1000, COUNT, np.int32)
same, close = np.testing.assert_array_equal, np.testing.assert_allclose


def arrays():
    x, n = gpu.to_device(queue, reals), gpu.to_device(queue, integers)
    close((2 * x + x * x / 3).get(), 2 * reals + reals * reals / 3, rtol=1e-6)
    close(pyopencl.clmath.exp(x[7:]).get(), np.exp(reals[7:]), rtol=1e-6)
    close(abs(x.astype(np.complex64) * 1j + 1).get(), abs(reals * 1j + 1), rtol=1e-6)
    same(gpu.take(x, abs(n)).get(), reals[abs(integers)])
    same(
        (gpu.arange(queue, COUNT, dtype=np.int64) + gpu.zeros(queue, COUNT, np.int64).fill(3)).get(),
        np.arange(COUNT) + 3,
    )
    assert abs(pyopencl.clrandom.rand(queue, COUNT, np.float32).get().mean() - 0.5) < 0.01


def elementwise():
    out = gpu.empty(queue, COUNT, np.float64)
    ElementwiseKernel(context, "double* out, float* x, int* m, double a", "out[i] = a * x[i] + m[i] + i")(
        out, gpu.to_device(queue, reals), gpu.to_device(queue, integers), 0.5
    )
    close(out.get(), 0.5 * reals.astype(np.float64) + integers + np.arange(COUNT), rtol=1e-12)


def reductions():
    x, n = gpu.to_device(queue, reals), gpu.to_device(queue, integers)
    same([gpu.sum(n).get(), gpu.max(x).get()], [integers.sum(), reals.max()])
    squares = ReductionKernel(context, np.int64, "0", "a + b", "m[i] * m[i]", "int* m")
    same(squares(n).get(), (integers.astype(np.int64) ** 2).sum())


def scans():
    same(
        InclusiveScanKernel(context, np.int32, "a + b", "0")(gpu.to_device(queue, integers)).get(),
        np.cumsum(integers),
    )
    n, out = gpu.to_device(queue, integers), gpu.empty(queue, COUNT, np.int32)
    GenericScanKernel(
        context,
        np.int32,
        "int* m, int* out",
        input_expr="m[i]",
        neutral="0",
        scan_expr="across_seg_boundary ? b : a + b",
        is_segment_start_expr="i % 1000 == 0",
        output_statement="out[i] = item",
    )(n, out)
    same(
        out.get(),
        np.concatenate([np.cumsum(integers[first : first + 1000]) for first in range(0, COUNT, 1000)]),
    )
    kept, count, _ = pyopencl.algorithm.copy_if(n, "ary[i] > 300")
    same(kept.get()[: count.get()], integers[integers > 300])


def large_buffer():
    """Three quarters of the memory of all devices."""
    count = context.devices[0].global_mem_size * 3 // 16
    buffer = cl.Buffer(context, cl.mem_flags.READ_WRITE, 4 * count)
    cl.enqueue_fill_buffer(queue, buffer, np.uint32(0x01020304), 0, buffer.size)
    add = (
        cl.Program(context, "kernel void add(global uint* v) { v[get_global_id(0)] += get_global_id(0); }")
        .build()
        .add
    )
    for _ in range(2):
        add(queue, (count,), None, buffer)
    result = np.empty(count, np.uint32)
    cl.enqueue_copy(queue, result, buffer)
    assert (result == 2 * np.arange(count, dtype=np.uint32) + 0x01020304).all()


def gather_with_lines():
    source = """kernel void gather(global int* out, global int* in) {
        out[get_global_id(0)] = in[in[get_global_id(0)]]; }"""
    values, out = gpu.arange(queue, 4096, dtype=np.int32), gpu.empty(queue, 4096, np.int32)
    cl.Program(context, source).build("-g").gather(queue, out.shape, None, out.data, values.data)
    same(out.get(), values.get())


def profiled():
    """Prints a repeated launch's nanoseconds."""
    timed = cl.CommandQueue(context, properties=cl.command_queue_properties.PROFILING_ENABLE)
    values = gpu.arange(timed, 1 << 22, dtype=np.int32)
    add = cl.Program(context, "kernel void add(global int* v) { ++v[get_global_id(0)]; }").build().add
    for _ in range(2):
        event = add(timed, values.shape, None, values.data)
    event.wait()
    print(event.profile.end - event.profile.start)


def mapped(touches=0):
    values = gpu.arange(queue, 1 << 22, dtype=np.int32)
    view, _ = cl.enqueue_map_buffer(
        queue, values.data, cl.map_flags.READ | cl.map_flags.WRITE, 0, values.shape, np.int32
    )
    assert not touches or view[3_000_000] == 3_000_000
    view.base.release(queue)
    (values + 1).finish()


def overwritten():
    values = gpu.arange(queue, 1 << 22, dtype=np.int32)
    view, _ = cl.enqueue_map_buffer(
        queue, values.data, cl.map_flags.WRITE_INVALIDATE_REGION, 0, values.shape, np.int32
    )
    view[:] = 1
    view.base.release(queue)
    assert gpu.sum(values).get() == values.size


def mapped_and_touched():
    mapped(1)


for name in sys.argv[1:] or ["arrays", "elementwise", "reductions", "scans"]:
    globals()[name]()
