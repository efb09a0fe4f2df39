/* What generated C and the engine share. It heads every generated file, so it includes nothing. */
#ifndef ADSM_VGPU_ENGINE_ABI_H
#define ADSM_VGPU_ENGINE_ABI_H

typedef unsigned int AdsmU32;
typedef __UINT64_TYPE__ AdsmU64;

enum { adsmLanes = 32 };

/* A wild shared address is wrapped to this many signed bits, which keeps it inside the engine's own buffer.
 */
enum { adsmSharedAddressBits = 19 };

enum AdsmRounding { adsmToNearest, adsmToZero, adsmDown, adsmUp, adsmToNearestAway };
enum AdsmFormat { adsmF16, adsmBf16, adsmTf32, adsmF32, adsmF64 };
enum AdsmArithmetic { adsmAdd, adsmMultiply, adsmFusedMultiplyAdd, adsmDivide, adsmSquareRoot };

enum AdsmTextureOperation { adsmFetch, adsmGather, adsmLoad, adsmStore, adsmQuery };

/* The operands of a texture or surface instruction, as texture.h means them. */
struct AdsmTextureCall {
  AdsmU64 handle;
  AdsmU32 operation;
  AdsmU32 option; /* the channel to gather, what a surface does out of range, or the axis of a query */
  AdsmU32 shape, layer, floatCoordinates, coordinates[3];
  int offset[3];
  AdsmU32 bytes, data[4];
};

struct AdsmWarp;

/* What generated code leaves to the engine, because it is rare or long. */
struct AdsmHost {
  /* Where the CPU finds an access, which `description` describes as encodeAccess says. Ends a kernel that
   * errs. */
  char* (*check)(struct AdsmWarp* warp, AdsmU32 lane, AdsmU64 address, AdsmU32 description);
  /* Takes bytes from the thread's stack, for alloca. Returns their local address. */
  AdsmU32 (*allocate)(struct AdsmWarp* warp, AdsmU32 lane, AdsmU64 bytes, AdsmU32 alignment);
  void (*texture)(struct AdsmWarp* warp, AdsmU32 lane, struct AdsmTextureCall* call);
  AdsmU64 (*nanoseconds)(void);
  /* These two return the bits of the nearest value of an AdsmFormat, in an AdsmRounding's direction. */
  AdsmU64 (*roundReal)(double value, int format, int rounding);
  AdsmU64 (*roundInteger)(AdsmU64 value, int isSigned, int format, int rounding);
  /* An AdsmArithmetic, rounded in a direction. */
  float (*directedSingle)(int operation, int rounding, float a, float b, float c);
  double (*directedDouble)(int operation, int rounding, double a, double b, double c);
};

struct AdsmBlock {
  const struct AdsmHost* host;
  const char* arguments;
  const AdsmU64* variables;
  AdsmU64* uniforms; /* registers that have one value in the whole thread block */
  char* shared;
  AdsmU64 displacement;
  AdsmU32 ctaid[3], nctaid[3], ntid[3];
  AdsmU32 envreg[32];
  AdsmU32 sharedBytes, dynamicSharedBytes;
  AdsmU64 operations, doubleOperations, bytes; /* of a counting kernel: see Counts */
};

struct AdsmWarp {
  AdsmU32 tid[3][adsmLanes];
  /* Operands and results of an instruction that the scheduler carries out, for each lane. */
  AdsmU32 value[adsmLanes];
  AdsmU32 selector[adsmLanes]; /* or the high half of the value; afterwards, its bit 5 is a second result */
  AdsmU32 result[adsmLanes];
  AdsmU32 members[adsmLanes];
  AdsmU32 allocated[adsmLanes]; /* bytes that alloca has taken */
  struct AdsmBlock* block;
  char* stacks; /* local memory, lane after lane */
  AdsmU32 stackBytes;
  AdsmU32 index;
  AdsmU32 stepsAhead; /* from the step that was called to the one that returned */
};

/* Runs straight-line code for the lanes in `mask`, and returns those that take the step's exit. `rows` holds
   the registers of this call of the function, and `frame` is the local address of its variables. A warp that
   is all together may go straight on to later steps: see AdsmWarp::stepsAhead. */
typedef AdsmU32 (*AdsmStep)(struct AdsmWarp* warp, char* rows, AdsmU32 mask, AdsmU32 frame);

/* The lane that shfl.up, .down, .bfly or .idx (mode 0 to 3) reads, plus 32 if that is in range. */
static inline __attribute__((always_inline)) AdsmU32 adsmShuffleSource(int lane, int mode, int b, int c) {
  const int segment = c >> 8 & 31, last = (lane & segment) | (c & 31 & ~segment), offset = b & 31;
  const int source = mode == 0   ? lane - offset
                     : mode == 1 ? lane + offset
                     : mode == 2 ? lane ^ offset
                                 : (lane & segment) | (offset & ~segment);
  return (mode == 0 ? source >= last : source <= last) ? source | 32 : lane;
}

#endif
