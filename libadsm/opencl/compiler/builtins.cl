// The functions of OpenCL C that libclc lacks for NVPTX, or that it defines in a way that cannot run there.
// This file is linked before libclc, so its definitions win. It is compiled as OpenCL C 3.0.
#include "launch_values.h"

#pragma OPENCL EXTENSION cl_khr_fp64 : enable

#define BUILTIN __attribute__((overloadable, always_inline))

#define FOR_VECTORS(define, ...) \
  define(2, __VA_ARGS__)         \
  define(3, __VA_ARGS__)         \
  define(4, __VA_ARGS__)         \
  define(8, __VA_ARGS__)         \
  define(16, __VA_ARGS__)
#define FOR_WIDTHS(define, ...) \
  define(, __VA_ARGS__)         \
  FOR_VECTORS(define, __VA_ARGS__)
#define FOR_INTEGERS(each, ...) \
  each(__VA_ARGS__, char)       \
  each(__VA_ARGS__, uchar)      \
  each(__VA_ARGS__, short)      \
  each(__VA_ARGS__, ushort)     \
  each(__VA_ARGS__, int)        \
  each(__VA_ARGS__, uint)       \
  each(__VA_ARGS__, long)       \
  each(__VA_ARGS__, ulong)
#define FOR_TYPES(each, ...)      \
  FOR_INTEGERS(each, __VA_ARGS__) \
  each(__VA_ARGS__, float)        \
  each(__VA_ARGS__, double)

// A function of vectors that applies the function of scalars to each element.
#define EACH(n, type, value)                                         \
  type##n result;                                                    \
  _Pragma("unroll") for (int i = 0; i < n; ++i) result[i] = (value); \
  return result;
#define UNARY(n, name, type)        \
  BUILTIN type##n name(type##n x) { \
    EACH(n, type, name(x[i]))       \
  }
#define BINARY(n, name, type)                  \
  BUILTIN type##n name(type##n x, type##n y) { \
    EACH(n, type, name(x[i], y[i]))            \
  }

// ---- Work items

#define LAUNCH_VALUE(index)                                        \
  ({                                                               \
    ulong value;                                                   \
    __asm__("mov.u64 %0, %%envreg%1;" : "=l"(value) : "n"(index)); \
    value;                                                         \
  })
#define PER_DIMENSION(x, y, z, otherwise) \
  (dimension == 0 ? (x) : dimension == 1 ? (y) : dimension == 2 ? (z) : (otherwise))
#define LAUNCH_VALUES(first, otherwise) \
  PER_DIMENSION(LAUNCH_VALUE(first), LAUNCH_VALUE(first + 1), LAUNCH_VALUE(first + 2), otherwise)
#define REGISTERS(name, otherwise)                                                                  \
  (size_t)(uint)PER_DIMENSION(__nvvm_read_ptx_sreg_##name##_x(), __nvvm_read_ptx_sreg_##name##_y(), \
                              __nvvm_read_ptx_sreg_##name##_z(), otherwise)

BUILTIN uint get_work_dim(void) {
  return LAUNCH_VALUE(ADSM_WORK_DIM);
}
BUILTIN size_t get_local_id(uint dimension) {
  return REGISTERS(tid, 0);
}
BUILTIN size_t get_local_size(uint dimension) {
  return REGISTERS(ntid, 1);
}
BUILTIN size_t get_enqueued_local_size(uint dimension) {
  return get_local_size(dimension);
}
BUILTIN size_t get_global_offset(uint dimension) {
  return LAUNCH_VALUES(ADSM_GLOBAL_OFFSET, 0);
}
BUILTIN size_t get_num_groups(uint dimension) {
  return LAUNCH_VALUES(ADSM_GROUP_COUNT, 1);
}
BUILTIN size_t get_group_id(uint dimension) {
  return LAUNCH_VALUES(ADSM_FIRST_GROUP, 0) + REGISTERS(ctaid, 0);
}
BUILTIN size_t get_global_size(uint dimension) {
  return get_num_groups(dimension) * get_local_size(dimension);
}
BUILTIN size_t get_global_id(uint dimension) {
  return LAUNCH_VALUES(ADSM_FIRST_GLOBAL_ID, 0) + REGISTERS(ctaid, 0) * get_local_size(dimension) +
         get_local_id(dimension);
}
BUILTIN size_t get_local_linear_id(void) {
  return (get_local_id(2) * get_local_size(1) + get_local_id(1)) * get_local_size(0) + get_local_id(0);
}
BUILTIN size_t get_global_linear_id(void) {
  return ((get_global_id(2) - get_global_offset(2)) * get_global_size(1) + get_global_id(1) -
          get_global_offset(1)) *
             get_global_size(0) +
         get_global_id(0) - get_global_offset(0);
}

// ---- Barriers and fences. libclc's fences order memory only within a group.

BUILTIN void mem_fence(cl_mem_fence_flags flags) {
  if (flags & CLK_GLOBAL_MEM_FENCE) {
    __nvvm_membar_gl();
  } else if (flags & CLK_LOCAL_MEM_FENCE) {
    __nvvm_membar_cta();
  }
}
BUILTIN void read_mem_fence(cl_mem_fence_flags flags) {
  mem_fence(flags);
}
BUILTIN void write_mem_fence(cl_mem_fence_flags flags) {
  mem_fence(flags);
}
BUILTIN void atomic_work_item_fence(cl_mem_fence_flags flags, memory_order order, memory_scope scope) {
  if (order != memory_order_relaxed)
    mem_fence(scope == memory_scope_work_group ? CLK_LOCAL_MEM_FENCE : flags);
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags) {
  barrier(flags);
}
BUILTIN void work_group_barrier(cl_mem_fence_flags flags, memory_scope scope) {
  if (scope != memory_scope_work_group) mem_fence(flags);
  barrier(flags);
}

// ---- Atomics on 64 bits, and those of OpenCL C 2.0 and 3.0

#define ATOM(space, type, name, builtin)                          \
  BUILTIN type atom_##name(volatile space type* at, type value) { \
    return builtin(at, value, __ATOMIC_RELAXED);                  \
  }
#define LONG_ATOMICS(space, type)                                                 \
  ATOM(space, type, add, __atomic_fetch_add)                                      \
  ATOM(space, type, sub, __atomic_fetch_sub)                                      \
  ATOM(space, type, min, __atomic_fetch_min)                                      \
  ATOM(space, type, max, __atomic_fetch_max)                                      \
  ATOM(space, type, and, __atomic_fetch_and)                                      \
  ATOM(space, type, or, __atomic_fetch_or)                                        \
  ATOM(space, type, xor, __atomic_fetch_xor)                                      \
  ATOM(space, type, xchg, __atomic_exchange_n)                                    \
  BUILTIN type atom_inc(volatile space type* at) {                                \
    return atom_add(at, (type)1);                                                 \
  }                                                                               \
  BUILTIN type atom_dec(volatile space type* at) {                                \
    return atom_add(at, (type) - 1);                                              \
  }                                                                               \
  BUILTIN type atom_cmpxchg(volatile space type* at, type expected, type value) { \
    return __sync_val_compare_and_swap(at, expected, value);                      \
  }
LONG_ATOMICS(global, long)
LONG_ATOMICS(global, ulong)
LONG_ATOMICS(local, long)
LONG_ATOMICS(local, ulong)

// A pointer without a space, as in OpenCL C 2.0, has the name of a private one.
#define ORDERED memory_order order, memory_scope scope
#define IN_ORDER(type, operation)                                                                \
  if (order != memory_order_acquire) atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, order, scope); \
  const type found = (operation);                                                                \
  if (order != memory_order_release) atomic_work_item_fence(CLK_GLOBAL_MEM_FENCE, order, scope);
#define LIST(...) __VA_ARGS__
// With an order and a scope, with an order, and with neither.
#define FORMS(result, name, parameters, arguments, body)                                       \
  BUILTIN result name##_explicit(LIST parameters, ORDERED) {                                   \
    body;                                                                                      \
  }                                                                                            \
  BUILTIN result name##_explicit(LIST parameters, memory_order order) {                        \
    return name##_explicit(LIST arguments, order, (memory_scope)__OPENCL_MEMORY_SCOPE_DEVICE); \
  }                                                                                            \
  BUILTIN result name(LIST parameters) {                                                       \
    return name##_explicit(LIST arguments, (memory_order)__ATOMIC_SEQ_CST);                    \
  }
#define FETCH(space, type, name)                                                               \
  FORMS(                                                                                       \
      type, atomic_fetch_##name, (volatile space atomic_##type * at, type value), (at, value), \
      IN_ORDER(type, __atomic_fetch_##name((volatile space type*)at, value, __ATOMIC_RELAXED)) return found)
#define COMPARE(space, type, bits, name, other)                                                              \
  BUILTIN bool name##_explicit(volatile space atomic_##type* at, other type* expected, type value,           \
                               memory_order order, memory_order failure, memory_scope scope) {               \
    const bits wanted = as_##bits(*expected);                                                                \
    IN_ORDER(bits, __sync_val_compare_and_swap((volatile space bits*)at, wanted, as_##bits(value)))          \
    if (found != wanted) *expected = as_##type(found);                                                       \
    return found == wanted;                                                                                  \
  }                                                                                                          \
  BUILTIN bool name##_explicit(volatile space atomic_##type* at, other type* expected, type value,           \
                               memory_order order, memory_order failure) {                                   \
    return name##_explicit(at, expected, value, order, failure, (memory_scope)__OPENCL_MEMORY_SCOPE_DEVICE); \
  }                                                                                                          \
  BUILTIN bool name(volatile space atomic_##type* at, other type* expected, type value) {                    \
    return name##_explicit(at, expected, value, (memory_order)__ATOMIC_SEQ_CST,                              \
                           (memory_order)__ATOMIC_SEQ_CST);                                                  \
  }
#define COMPARES(...)          \
  COMPARE(__VA_ARGS__, global) \
  COMPARE(__VA_ARGS__, local)  \
  COMPARE(__VA_ARGS__, private)
#define ATOMIC_VALUE(space, type, bits)                                                      \
  BUILTIN void atomic_init(volatile space atomic_##type* at, type value) {                   \
    *(volatile space type*)at = value;                                                       \
  }                                                                                          \
  FORMS(void, atomic_store, (volatile space atomic_##type * at, type value), (at, value),    \
        IN_ORDER(type, *(volatile space type*)at = value))                                   \
  FORMS(type, atomic_load, (volatile space atomic_##type * at), (at),                        \
        IN_ORDER(type, *(volatile space type*)at) return found)                              \
  FORMS(type, atomic_exchange, (volatile space atomic_##type * at, type value), (at, value), \
        IN_ORDER(bits, __atomic_exchange_n((volatile space bits*)at, as_##bits(value),       \
                                           __ATOMIC_RELAXED)) return as_##type(found))       \
  COMPARES(space, type, bits, atomic_compare_exchange_strong)                                \
  COMPARES(space, type, bits, atomic_compare_exchange_weak)
#define ATOMIC_INTEGER(space, type) \
  ATOMIC_VALUE(space, type, type)   \
  FETCH(space, type, add)           \
  FETCH(space, type, sub)           \
  FETCH(space, type, min)           \
  FETCH(space, type, max)           \
  FETCH(space, type, and)           \
  FETCH(space, type, or)            \
  FETCH(space, type, xor)
// An atomic_flag is an atomic_int.
#define ATOMICS(space)                                                               \
  ATOMIC_INTEGER(space, int)                                                         \
  ATOMIC_INTEGER(space, uint)                                                        \
  ATOMIC_INTEGER(space, long)                                                        \
  ATOMIC_INTEGER(space, ulong)                                                       \
  ATOMIC_VALUE(space, float, uint)                                                   \
  ATOMIC_VALUE(space, double, ulong)                                                 \
  FORMS(bool, atomic_flag_test_and_set, (volatile space atomic_flag * flag), (flag), \
        return atomic_exchange_explicit(flag, 1, order, scope) != 0)                 \
  FORMS(void, atomic_flag_clear, (volatile space atomic_flag * flag), (flag),        \
        atomic_store_explicit(flag, 0, order, scope))
ATOMICS(global)
ATOMICS(local)
ATOMICS(private)

// ---- Copies of vectors of three, which take the room of four

#define COPY_OF_THREE(to, from, type)                                                                       \
  BUILTIN event_t async_work_group_copy(to type##3 * target, const from type##3 * source, size_t count,     \
                                        event_t event) {                                                    \
    return async_work_group_copy((to type##4 *)target, (const from type##4 *)source, count, event);         \
  }                                                                                                         \
  BUILTIN event_t async_work_group_strided_copy(to type##3 * target, const from type##3 * source,           \
                                                size_t count, size_t stride, event_t event) {               \
    return async_work_group_strided_copy((to type##4 *)target, (const from type##4 *)source, count, stride, \
                                         event);                                                            \
  }
#define PREFETCH(n, type) \
  BUILTIN void prefetch(const global type##n* source, size_t count) {}
FOR_TYPES(COPY_OF_THREE, global, local)
FOR_TYPES(COPY_OF_THREE, local, global)
FOR_TYPES(PREFETCH, 3)

// ---- Integers

#define MAD_HI(n, type)                                     \
  BUILTIN type##n mad_hi(type##n x, type##n y, type##n z) { \
    return mul_hi(x, y) + z;                                \
  }
#define CTZ(n, type)                                \
  BUILTIN type##n ctz(type##n x) {                  \
    return popcount((type##n)(~x & (x - (type)1))); \
  }
FOR_INTEGERS(FOR_WIDTHS, MAD_HI)
FOR_INTEGERS(FOR_WIDTHS, CTZ)

// A whole multiply is the quicker one on a GPU, and its result is the same for operands of 24 bits.
#define MUL24(n, type)                                            \
  BUILTIN type##n mul24(type##n x, type##n y) {                   \
    return as_##type##n(as_uint##n(x) * as_uint##n(y));           \
  }                                                               \
  BUILTIN type##n mad24(type##n x, type##n y, type##n z) {        \
    return as_##type##n(as_uint##n(mul24(x, y)) + as_uint##n(z)); \
  }
FOR_WIDTHS(MUL24, int)
FOR_WIDTHS(MUL24, uint)

// libclc's are wrong at the least value.
#define SUB_SAT(n, type)                          \
  BUILTIN type##n sub_sat(type##n x, type##n y) { \
    return __builtin_elementwise_sub_sat(x, y);   \
  }
FOR_WIDTHS(SUB_SAT, int)
FOR_WIDTHS(SUB_SAT, long)
BUILTIN long mad_sat(long x, long y, long z) {
  const ulong low = (ulong)x * y + z;
  const long high = mul_hi(x, y) + (z >> 63) + (low < (ulong)z);
  return high == (long)low >> 63 ? low : high < 0 ? LONG_MIN : LONG_MAX;
}
#define MAD_SAT(n, type)                                     \
  BUILTIN type##n mad_sat(type##n x, type##n y, type##n z) { \
    EACH(n, type, mad_sat(x[i], y[i], z[i]))                 \
  }
FOR_VECTORS(MAD_SAT, long)

// ---- Reals. libclc leaves the native functions to intrinsics that LLVM cannot make PTX of.

#define NATIVE(name, value)              \
  BUILTIN float native_##name(float x) { \
    return value;                        \
  }                                      \
  FOR_VECTORS(UNARY, native_##name, float)
NATIVE(sin, __nvvm_sin_approx_f(x))
NATIVE(cos, __nvvm_cos_approx_f(x))
NATIVE(tan, native_sin(x) / native_cos(x))
NATIVE(exp2, __nvvm_ex2_approx_f(x))
NATIVE(exp, native_exp2(x* M_LOG2E_F))
NATIVE(exp10, native_exp2(x*(M_LN10_F / M_LN2_F)))
NATIVE(log2, __nvvm_lg2_approx_f(x))
NATIVE(log, native_log2(x) * M_LN2_F)
NATIVE(log10, native_log2(x) * (M_LN2_F / M_LN10_F))
BUILTIN float native_powr(float x, float y) {
  return native_exp2(native_log2(x) * y);
}
FOR_VECTORS(BINARY, native_powr, float)

#define SMOOTHSTEP(n, type)                                    \
  BUILTIN type##n smoothstep(type low, type high, type##n x) { \
    return smoothstep((type##n)low, (type##n)high, x);         \
  }
FOR_VECTORS(SMOOTHSTEP, double)

// libclc's ldexp mistakes subnormals and NaN. In steps that stay normal, only the last product rounds.
#define LDEXP(type, bits, bias, fraction)                                        \
  BUILTIN type ldexp(type x, int n) {                                            \
    _Pragma("unroll") for (int step = 0; step < 2; ++step) {                     \
      const int part = n > bias ? bias : n < 1 - bias ? 2 - bias + fraction : 0; \
      x *= as_##type((bits)(bias + part) << fraction);                           \
      n -= part;                                                                 \
    }                                                                            \
    return x * as_##type((bits)(bias + clamp(n, 1 - bias, bias)) << fraction);   \
  }                                                                              \
  FOR_VECTORS(LDEXP_OF_VECTOR, type)
#define LDEXP_OF_VECTOR(n, type)                   \
  BUILTIN type##n ldexp(type##n x, int##n power) { \
    EACH(n, type, ldexp(x[i], power[i]))           \
  }                                                \
  BUILTIN type##n ldexp(type##n x, int power) {    \
    EACH(n, type, ldexp(x[i], power))              \
  }
LDEXP(float, uint, 127, 23)
LDEXP(double, ulong, 1023, 52)

// libclc's tgamma is exp(lgamma), which loses up to nine bits. This is Stirling's series, at 12 or more.
BUILTIN double tgamma(double x) {
  const double size = fmin(fabs(x), 200.0), steps = fmax(ceil(12 - size), 0.0), y = size + steps,
               r = 1 / (y * y);
  const double series =
      (1 / 12.0 -
       r * (1 / 360.0 -
            r * (1 / 1260.0 - r * (1 / 1680.0 - r * (1 / 1188.0 - r * (691 / 360360.0 - r / 156)))))) /
      y;
  const double lost = size - (y - steps), root = pow(y, y / 2 - 0.25);
  double rising = 1;
  for (int step = 1; step < steps; ++step) rising *= size + step;
  // The result for |x| is root * rest / first. Apart, they overflow no sooner than the result for x does.
  const double rest = root * exp(-y) * 2.5066282746310005024 * exp(series + lost * log(y)) / rising;
  const double first = steps > 0 ? size : 1;
  if (x > 0) return rest * root / first;
  if (x == 0) return 1 / x;
  return x != x || x == floor(x) ? NAN : M_PI * (first / size) / rest / root / sinpi(x);
}
BUILTIN float tgamma(float x) {
  return tgamma((double)x);
}
FOR_VECTORS(UNARY, tgamma, float)
FOR_VECTORS(UNARY, tgamma, double)

// libclc's is off by 64 units in the last place near 8.
BUILTIN float erfc(float x) {
  return erfc((double)x);
}
FOR_VECTORS(UNARY, erfc, float)

// ---- Conversions. libclc's saturate NaN, and round some values at the ends of a range the wrong way.

#define CONVERT_VECTOR(n, to, from, suffix)          \
  BUILTIN to##n convert_##to##n##suffix(from##n x) { \
    EACH(n, to, convert_##to##suffix(x[i]))          \
  }
#define CONVERT(to, from, suffix, value)    \
  BUILTIN to convert_##to##suffix(from x) { \
    return value;                           \
  }                                         \
  FOR_VECTORS(CONVERT_VECTOR, to, from, suffix)

// `most` may round up as a real, to the first value that is out of range.
#define SATURATE(to, from, least, most, suffix, round) \
  CONVERT(to, from, suffix, x != x ? 0 : x >= (from)most ? most : x <= (from)least ? least : (to)round(x))
#define SATURATIONS(...)                \
  SATURATE(__VA_ARGS__, _sat, )         \
  SATURATE(__VA_ARGS__, _sat_rtz, )     \
  SATURATE(__VA_ARGS__, _sat_rte, rint) \
  SATURATE(__VA_ARGS__, _sat_rtp, ceil) \
  SATURATE(__VA_ARGS__, _sat_rtn, floor)
#define TO_INTEGER(to, least, most)   \
  SATURATIONS(to, float, least, most) \
  SATURATIONS(to, double, least, most)
TO_INTEGER(char, CHAR_MIN, CHAR_MAX)
TO_INTEGER(uchar, 0, UCHAR_MAX)
TO_INTEGER(short, SHRT_MIN, SHRT_MAX)
TO_INTEGER(ushort, 0, USHRT_MAX)
TO_INTEGER(int, INT_MIN, INT_MAX)
TO_INTEGER(uint, 0, UINT_MAX)
TO_INTEGER(long, LONG_MIN, LONG_MAX)
TO_INTEGER(ulong, 0, ULONG_MAX)

#define ROUND(to, from, suffix, mode, types, toRegister, fromRegister)               \
  CONVERT(to, from, suffix, ({                                                       \
            to y;                                                                    \
            __asm__("cvt." mode types " %0, %1;" : toRegister(y) : fromRegister(x)); \
            y;                                                                       \
          }))
#define TO_REAL(to, from, ...)             \
  ROUND(to, from, _rtz, "rz", __VA_ARGS__) \
  ROUND(to, from, _rtp, "rp", __VA_ARGS__) \
  ROUND(to, from, _rtn, "rm", __VA_ARGS__)
TO_REAL(float, int, ".f32.s32", "=f", "r")
TO_REAL(float, uint, ".f32.u32", "=f", "r")
TO_REAL(float, long, ".f32.s64", "=f", "l")
TO_REAL(float, ulong, ".f32.u64", "=f", "l")
TO_REAL(double, long, ".f64.s64", "=d", "l")
TO_REAL(double, ulong, ".f64.u64", "=d", "l")
TO_REAL(float, double, ".f32.f64", "=f", "d")
