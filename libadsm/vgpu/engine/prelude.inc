/* Follows abi.h in every generated file. Every kernel pays for each line here in compile time. */
typedef unsigned char u8;
typedef unsigned short u16;
typedef AdsmU32 u32;
typedef AdsmU64 u64;
typedef unsigned __int128 u128;
typedef signed char s8;
typedef short s16;
typedef int s32;
typedef __INT64_TYPE__ s64;
typedef __int128 s128;
typedef float f32;
typedef double f64;

/* Memory, by width. Only checking mode insists on alignment. */
typedef u8 m8;
typedef u16 __attribute__((aligned(1))) m16;
typedef u32 __attribute__((aligned(1))) m32;
typedef u64 __attribute__((aligned(1))) m64;
typedef u64 __attribute__((vector_size(16), aligned(1))) m128;

/* Registers hold bits. */
typedef union { u32 bits; f32 real; } Single;
typedef union { u64 bits; f64 real; } Double;
#define F32(x) (((Single)(u32)(x)).real)
#define F64(x) (((Double)(u64)(x)).real)
#define B32(x) (((Single)(f32)(x)).bits)
#define B64(x) (((Double)(f64)(x)).bits)

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(x, low, high) ((x) < (low) ? (low) : (x) > (high) ? (high) : (x))
#define LOW_BITS(n) ((n) >= 64 ? ~(u64)0 : ((u64)1 << (n)) - 1)
#define WRAP_SHARED(x) ((s64)((u64)(x) << (64 - adsmSharedAddressBits)) >> (64 - adsmSharedAddressBits))

#define STEP(name) static u32 name(struct AdsmWarp* warp, char* __restrict rows, u32 mask, u32 frame)
#define emptyStep(warp, rows, mask, frame) mask
#define GO_ON(step, distance) return warp->stepsAhead += distance, step(warp, rows, mask, frame)
#define ROW(type, offset) ((type*)(rows + offset))
#define FOR_ALL_LANES _Pragma("GCC unroll 8") for (u64 lane = 0; lane < 32; lane++)
#define FOR_LANES(set) for (u64 rest = set, lane; rest && (lane = __builtin_ctzll(rest), 1); rest &= rest - 1)

/* For dense loops: see dense_loop.hpp. */
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep") _Pragma("GCC unroll 4")
#endif
#define FOR_HALF INDEPENDENT for (u64 i = 0; i < 16; i++)
#define FOR_WHOLE INDEPENDENT for (u32 lane = 0; lane < 32; lane++)
#define OFF_STRIDE(type, row, stride) (row[first + i] - row[first] - (type)i * stride)
#define PREFETCH_AHEAD(address, last) (__builtin_prefetch((char*)(3 * (address) - 2 * last)), last = address)
#define FOUR_BITS(n) 1u << n, 2u << n, 4u << n, 8u << n
static const u32 laneBits[32] = {FOUR_BITS(0),  FOUR_BITS(4),  FOUR_BITS(8),  FOUR_BITS(12),
                                 FOUR_BITS(16), FOUR_BITS(20), FOUR_BITS(24), FOUR_BITS(28)};

typedef u32 __attribute__((vector_size(32))) Eight;

/* A call would keep a loop from vectorising. */
#ifdef __OPTIMIZE__
#define INLINE static inline __attribute__((always_inline))
#else
#define INLINE static inline
#endif

INLINE f32 flushSingle(f32 x) { return F32(B32(x) & 0x7f800000 ? B32(x) : B32(x) & 0x80000000); }
INLINE f64 flushDouble(f64 x) { return F64(B64(x) << 1 >> 53 ? B64(x) : B64(x) >> 63 << 63); }
INLINE u32 flushHalf(u32 x) { return x & 0x7c00 ? x : x & 0x8000; }
INLINE f32 saturateSingle(f32 x) { return x > 0 ? MIN(x, 1.0f) : 0.0f; }
INLINE f64 saturateDouble(f64 x) { return x > 0 ? MIN(x, 1.0) : 0.0; }

INLINE f32 fromHalf(u32 x) {
  u32 magnitude = (x & 0x7fff) << 13;
  return F32((x & 0x8000) << 16 | (magnitude >= 0x0f800000 ? magnitude | 0x7f800000 : B32(F32(magnitude) * 0x1p112f)));
}

/* a * b + c, for a product that is exact, rounded to odd: rounding that again to fewer bits is as good as once. */
INLINE f64 fmaToOdd(f64 a, f64 b, f64 c) {
  f64 product = a * b, sum = product + c, part = sum - product, error = (product - (sum - part)) + (c - part);
  u64 inexact = __builtin_fabs(error) > 0;
  return F64((B64(sum) - (inexact & (B64(sum) ^ B64(error)) >> 63)) | inexact);
}

INLINE f32 singleToZero(f64 x) { return F32(B32(x) - (__builtin_fabs((f32)x) > __builtin_fabs(x))); }
INLINE f32 singleUp(f64 x) { return F32(B32(x) + ((f32)x < x ? (s32)B32(x) >> 31 | 1 : 0)); }

/* The __atomic builtins would need libatomic for this size. */
#ifdef __x86_64__
__attribute__((target("cx16")))
#endif
static inline int compareExchangeWide(u128* place, u128* expected, u128 value) {
  const u128 guess = *expected;
  return (*expected = __sync_val_compare_and_swap(place, guess, value)) == guess;
}

static inline u64 reverseBits(u64 x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}

INLINE u64 extractBits(u64 x, u32 position, u32 length, u32 width, int isSigned) {
  u32 inside = position >= width ? 0 : MIN(length, width - position);
  u64 sign = isSigned && length ? -(x >> MIN(position + length - 1, width - 1) & 1) : 0;
  return (x >> (position & 63) & LOW_BITS(inside)) | (sign & ~LOW_BITS(inside));
}

static inline u32 permuteBytes(u64 bytes, u32 selectors) {
  u32 result = 0;
  for (int i = 0; i < 4; i++, selectors >>= 4) {
    s8 byte = bytes >> 8 * (selectors & 7);
    result |= (u32)(u8)(selectors & 8 ? byte >> 7 : byte) << 8 * i;
  }
  return result;
}

static inline u32 findNthSet(u32 bits, u32 base, s32 offset) {
  if (offset == 0) return bits >> (base & 31) & 1 ? base : ~0u;
  for (s32 step = offset > 0 ? 1 : -1; base < 32; base += step)
    if (bits >> base & 1 && (offset -= step) == 0) return base;
  return ~0u;
}
