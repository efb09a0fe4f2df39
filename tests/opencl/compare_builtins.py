"""Runs OpenCL C's built-in functions on adsm and on PoCL, and compares the results.

compare_builtins.py [--all] [FAMILY...]. By default each function runs for a few of its types and widths;
with --all, for every type, which takes many minutes. Each program's PTX must also pass $PTXAS.
"""

import itertools
import os
import subprocess
import sys
import warnings

import numpy as np
import pyopencl as cl

ALL = "--all" in sys.argv
COUNT = 256 if ALL else 64
TYPES = {
    "char": np.int8,
    "uchar": np.uint8,
    "short": np.int16,
    "ushort": np.uint16,
    "int": np.int32,
    "uint": np.uint32,
    "long": np.int64,
    "ulong": np.uint64,
    "float": np.float32,
    "double": np.float64,
}
REALS = ["float", "double"]
INTEGERS = [name for name in TYPES if name not in REALS]
SIGNED = {
    "char": "char",
    "uchar": "char",
    "short": "short",
    "ushort": "short",
    "int": "int",
    "uint": "int",
    "long": "long",
    "ulong": "long",
    "float": "int",
    "double": "long",
}
WIDTHS = [1, 2, 3, 4, 8, 16]
turn = itertools.count()


def some(choices):
    """All of them, or the next in turn."""
    choices = list(choices)
    return choices if ALL else [choices[next(turn) % len(choices)]]


class Case:
    """An expression in x, y and z of type T, with S the signed and U the unsigned type of that size."""

    def __init__(self, expression, scalar, width, result="T", ulps=0, tame=False, absolute=0):
        self.scalar, self.width, self.ulps, self.tame, self.absolute = scalar, width, ulps, tame, absolute
        self.names = {"T": scalar, "S": SIGNED[scalar], "U": "u" + SIGNED[scalar], "I": "int"}
        self.result = self.names.get(result, result)
        self.suffix = str(width) if width > 1 else ""
        vectors = {key: name + self.suffix for key, name in self.names.items()}
        self.expression = expression.format(N=self.suffix, scalar=scalar, **vectors)

    def __str__(self):
        return f"{self.expression} of {self.scalar}{self.suffix}"

    def code(self, slot):
        vector, source = (
            self.scalar + self.suffix,
            f"in_{self.scalar}" + (f" + {48 * COUNT}" if self.tame else ""),
        )
        values = [f"{source} + {16 * COUNT * part}" for part in range(3)]
        loads = [f"({value})[i]" if self.width == 1 else f"vload{self.width}(i, {value})" for value in values]
        target = f"(global {self.result}*)(out + {slot * COUNT * 16})"
        store = f"({target})[i] = r" if self.width == 1 else f"vstore{self.width}(r, i, {target})"
        return (
            f"{{ {vector} x = {loads[0]}, y = {loads[1]}, z = {loads[2]}, t; int{self.suffix} n;"
            f" {self.scalar} a = ({values[1]})[i], b = ({values[2]})[i];"
            f" {self.result}{self.suffix} r = ({self.expression}); {store}; }}"
        )


def inputs(name):
    """Values for x, y and z from the whole range, edge cases first; then tame ones."""
    random, kind, size = np.random.default_rng(1), TYPES[name], 16 * COUNT
    if name in REALS:
        edges = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan] + ([0.5, -1.0, 2.0] if ALL else [])
        wide = random.standard_normal((3, size)) * 10.0 ** random.choice(
            [0, 0, 0, 1, 2, -3, 6, 12], (3, size)
        )
        tame = random.uniform(0.1, 3, (3, size))
    else:
        limits = np.iinfo(kind)
        edges = [0, 1, limits.min, limits.max, limits.max // 2 + 1, -1 if limits.min else 2]
        wide = random.integers(limits.min, limits.max, (3, size), kind, endpoint=True)
        wide >>= random.choice([0, 0, limits.bits // 2], (3, size)).astype(kind)
        tame = random.integers(1, 100, (3, size))
    wide = wide.astype(kind)
    wide[:2, : len(edges) ** 2] = np.array(list(itertools.product(edges, edges)), kind).T
    return np.concatenate([wide, tame.astype(kind)])


def mathematics():
    # The specification's bounds, which either side may use up.
    ulps = {
        0: "ceil(x) floor(x) rint(x) round(x) trunc(x) fabs(x) logb(x) copysign(x,y) fdim(x,y) "
        "fma(x,y,z) fmod(x,y) remainder(x,y) nextafter(x,y) maxmag(x,y) minmag(x,y) fmax(x,y) "
        "fmin(x,y) fmax(x,a) fmin(x,a) x/y sqrt(x) fract(x,&t) (fract(x,&t),t) modf(x,&t) "
        "(modf(x,&t),t) frexp(x,&n) remquo(x,y,&n) nan(({U})1) ldexp(x,convert_{I}_sat(y)%40) "
        "ldexp(x,3)",
        3: "cbrt(x) rsqrt(x) exp(x) exp2(x) exp10(x) expm1(x) log(x) log2(x) log10(x) log1p(x)",
        4: "sin(x) cos(x) sincos(x,&t) (sincos(x,&t),t) sinpi(x) cospi(x) sinh(x) cosh(x) asin(x) "
        "acos(x) asinh(x) acosh(x) hypot(x,y)",
        6: "tan(x) tanh(x) tanpi(x) atan(x) atanh(x) asinpi(x) acospi(x) atanpi(x) atan2(x,y) atan2pi(x,y)",
        16: "erf(x) erfc(x) tgamma(x) pow(x,y) powr(x,y) pown(x,convert_{I}_sat(y)%9) "
        "rootn(x,convert_{I}_sat(y)%9)",
    }
    for bound, expressions in ulps.items():
        for expression in expressions.split():
            for scalar in REALS:
                for width in [1, 3] if ALL else [1]:
                    # In a vector, PoCL 3.1 lets one large angle spoil the others.
                    tame = width > 1 and expression.lstrip("(").startswith(("sin", "cos", "tan"))
                    yield Case(expression, scalar, width, ulps=2 * bound, tame=tame)
    for scalar, width in itertools.product(REALS, some([1, 2, 3])):
        yield Case("ilogb(x)", scalar, width, "I", tame=True)
        yield Case("frexp(x,&n),n", scalar, width, "I", tame=True)
        yield Case("remquo(x*100,y,&n),n&7", scalar, width, "I", tame=True)
        yield Case("lgamma_r(x-2,&n),n", scalar, width, "I", tame=True)
        for expression in ["lgamma(x)", "lgamma_r(x,&n)", "mad(x,y,z)"]:
            yield Case(expression, scalar, width, ulps=16, tame=True, absolute=16)


def approximations():
    for name in "cos exp exp2 exp10 log log2 log10 recip rsqrt sin sqrt tan divide powr".split():
        for prefix, width in itertools.product(["native", "half"], some(WIDTHS[:4])):
            call = f"{prefix}_{name}({'x,y' if name in ('divide', 'powr') else 'x'})"
            yield Case(call, "float", width, ulps=8192, tame=True, absolute=8192)


def common_and_geometric():
    for expression in (
        "clamp(x,min(y,z),max(y,z)) clamp(x,min(a,b),max(a,b)) degrees(x) radians(x) max(x,a) "
        "min(x,a) mix(x,y,z/3) mix(x,y,a/3) step(x,y) step(a,x) smoothstep(y/4,z+1,x) "
        "smoothstep(a/4,b+1,x) sign(x-y)"
    ).split():
        for scalar, width in itertools.product(REALS, some(WIDTHS)):
            yield Case(expression, scalar, width, ulps=8, tame=True, absolute=16)
    for scalar in REALS:
        fast = " ({T})fast_length(x) ({T})fast_distance(x,y) fast_normalize(x)" if scalar == "float" else ""
        for expression in ("({T})dot(x,y) ({T})length(x) ({T})distance(x,y) normalize(x)" + fast).split():
            for width in some([1, 2, 3, 4]):
                yield Case(expression, scalar, width, ulps=8192 if "fast" in expression else 16, tame=True)
        for width in some([3, 4]):
            yield Case("cross(x,y)", scalar, width, tame=True, absolute=32)


def integers():
    for expression in (
        "add_sat(x,y) sub_sat(x,y) hadd(x,y) rhadd(x,y) clamp(x,min(y,z),max(y,z)) clz(x) popcount(x) "
        "clamp(x,min(a,b),max(a,b)) max(x,a) min(x,a) mad_hi(x,y,z) mad_sat(x,y,z) mul_hi(x,y) "
        "rotate(x,y) as_{T}(abs(x)) as_{T}(abs_diff(x,y)) bitselect(x,y,z) select(x,y,as_{S}(z)) "
        "select(x,y,as_{U}(z)) x*y+z x<<y x>>y x/(y&({T})63|({T})1) x%(y&({T})63|({T})1) -x^~y"
    ).split():
        for scalar in INTEGERS if ALL else some(INTEGERS[:4]) + some(INTEGERS[4:]):
            for width in some(WIDTHS[:5]) if "select" in expression or not ALL else [1, 2, 3, 4, 16]:
                yield Case(expression, scalar, width)
    for scalar, width in itertools.product(["int", "uint"], some(WIDTHS)):
        yield Case("mul24(x>>9,y>>9)", scalar, width)
        yield Case("mad24(x>>9,y>>9,z)", scalar, width)
    for narrow, wide in zip(INTEGERS, INTEGERS[2:], strict=False):
        for width in some(WIDTHS):
            yield Case("upsample(x,as_{U}(y))", narrow, width, wide)


def relations():
    for name in (
        "isequal(x,y) isnotequal(x,y) isgreater(x,y) isgreaterequal(x,y) isless(x,y) islessequal(x,y) "
        "islessgreater(x,y) isfinite(x) isinf(x) isnan(x) isnormal(x) isordered(x,y) isunordered(x,y) "
        "signbit(x) x<y"
    ).split():
        for scalar, width in itertools.product(REALS, some(WIDTHS[:5])):
            yield Case(name, scalar, width, "S" if width > 1 else "I")
    for scalar, width in itertools.product(REALS, some(WIDTHS)):
        yield Case("select(x,y,as_{S}(z))", scalar, width)
        yield Case("as_{S}(bitselect(x,y,z))", scalar, width, "S")
    for scalar in INTEGERS[::2]:
        for width in some(WIDTHS):
            yield Case("({I})(any(x)+2*all(x))", scalar, width, "I")
    for scalar, width in itertools.product(some(TYPES), [2, 4, 8, 16] if ALL else [4]):
        yield Case("shuffle(x,as_{U}(z))", scalar, width)
        yield Case("shuffle2(x,y,as_{U}(z))", scalar, width)


def conversions():
    for source, target in itertools.product(TYPES, TYPES):
        modes = ["", "_rte", "_rtz", "_rtp", "_rtn"]
        for mode in modes if source in REALS and target in REALS else some(modes):
            for width in [1, 3] if ALL else some([1, 2]):
                # Without saturation, a real that is out of range gives anything.
                plain = Case(
                    f"convert_{target}{{N}}{mode}(x)",
                    source,
                    width,
                    target,
                    tame=source in REALS and target in INTEGERS,
                )
                saturating = Case(f"convert_{target}{{N}}_sat{mode}(x)", source, width, target)
                yield from [plain] if target in REALS else some([plain, saturating])


def halves():
    for scalar, mode in itertools.product(REALS, ["", "_rte", "_rtz", "_rtp", "_rtn"]):
        for width, aligned in itertools.product(some(WIDTHS), some(["", "a"])):
            form = ("a" if aligned and width > 1 else "") + "_half{N}"
            yield Case(f"vstore{form}{mode}(x,0,(half*)&t),vload{form}(0,(half*)&t)", scalar, width, "float")
    for width in some(WIDTHS):
        yield Case("vload_half{N}(i,(global const half*)in_ushort)", "float", width)


def run(queue, cases, buffers):
    parameters = "".join(f", global const {name}* in_{name}" for name in TYPES)
    source = (
        f"kernel void cases(global ulong* out{parameters}) {{ size_t i = get_global_id(0);\n"
        + "\n".join(case.code(slot) for slot, case in enumerate(cases))
        + "\n}"
    )
    program = cl.Program(queue.context, source).build("-w -cl-fp32-correctly-rounded-divide-sqrt")
    results = np.zeros((len(cases), 16 * COUNT), np.uint64)
    out = cl.Buffer(queue.context, cl.mem_flags.COPY_HOST_PTR, hostbuf=results)
    program.cases(queue, (COUNT,), None, out, *buffers)
    cl.enqueue_copy(queue, results, out)
    return program, [
        row.view(TYPES[case.result])[: COUNT * case.width] for case, row in zip(cases, results, strict=False)
    ]


def assemble(program):
    binary = program.binaries[0]
    start = binary.index(b".version")
    length = int.from_bytes(binary[start - 8 : start], "little")
    subprocess.run(
        [os.environ["PTXAS"], "-arch=sm_75", "-O0", "-o", "/dev/null", "-"],
        input=binary[start : start + length],
        check=True,
    )


def disagreements(case, ours, theirs):
    if case.result not in REALS:
        return ours != theirs
    limits = np.finfo(ours.dtype)
    # A device may flush subnormal floats.
    slack = case.ulps * np.spacing(np.abs(theirs)) + case.absolute * limits.eps
    slack += limits.tiny if case.result == "float" else 0
    return ~((ours == theirs) | (np.isnan(ours) & np.isnan(theirs)) | (np.abs(ours - theirs) <= slack))


def main():
    warnings.simplefilter("ignore")
    families = [mathematics, approximations, common_and_geometric, integers, relations, conversions, halves]
    wanted = [word for word in sys.argv[1:] if word != "--all"]
    cases = [case for family in families for case in family() if not wanted or family.__name__ in wanted]
    values = {name: inputs(name) for name in TYPES}
    sides = []
    for name in ["adsm", "Portable Computing Language"]:
        context = cl.Context(
            next(platform for platform in cl.get_platforms() if platform.name == name).get_devices()
        )
        sides.append(
            (
                cl.CommandQueue(context),
                [cl.Buffer(context, cl.mem_flags.COPY_HOST_PTR, hostbuf=array) for array in values.values()],
            )
        )

    failures, batch = 0, 24
    for first in range(0, len(cases), batch):
        chosen = cases[first : first + batch]
        (program, ours), (_, theirs) = (run(queue, chosen, buffers) for queue, buffers in sides)
        assemble(program)
        for case, got, expected in zip(chosen, ours, theirs, strict=False):
            wrong = np.flatnonzero(disagreements(case, got, expected))
            if wrong.size != 0:
                failures += 1
                at = wrong[0]
                operands = values[case.scalar][3 * case.tame :][:3, at].tolist()
                print(
                    f"{case}: {wrong.size} differ; for {operands} "
                    f"adsm gives {got[at]!r} and PoCL {expected[at]!r}",
                    flush=True,
                )
    print(f"{len(cases) - failures} of {len(cases)} cases agree")
    return failures != 0 or not cases


if __name__ == "__main__":
    sys.exit(main())
