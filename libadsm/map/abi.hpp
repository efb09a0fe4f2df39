// What the host code that `adsm map` generates calls. That code is plain C89, and is added to a file that has
// been preprocessed already, so the mapper defines ADSM_MAP_ABI to get these declarations as a string.
//
// Programs that were mapped earlier rely on it: change nothing, and add new names.
#pragma once

#ifndef ADSM_MAP_ABI
#define ADSM_MAP_ABI(...) \
  extern "C" {            \
  __VA_ARGS__             \
  }
#endif

// clang-format off
ADSM_MAP_ABI(
// The integers from `first` to `last`; none if `first` is the larger.
typedef struct { long first, last; } adsmMapSpan;

// One for each source file. `leastWork` starts at 0; below it a region need not even ask.
typedef struct { const char* name; const char* ptx; long leastWork; void* loaded; } adsmMapModule;

// `block` is the shape that the kernel needs, and `tile` the points that a thread block covers; zeros mean that
// any shape will do, with a point for each thread.
typedef struct { const char* name; int block[3]; int tile[3]; const void* loaded; } adsmMapVariant;

// The second has smaller tiles, or no name.
typedef struct { adsmMapVariant usual, small; } adsmMapKernel;

// What one run of a region asks of a kernel. The caller estimates `work`, in operations.
typedef struct { double work, launches, threads; } adsmMapLoad;

// `stride` counts elements. That of a temporary is set by the runtime.
typedef struct { adsmMapSpan used; long stride; } adsmMapAxis;

enum { adsmMapWritten = 1, adsmMapTemporary = 2, adsmMapHostOnly = 4, adsmMapScalar = 8 };

// The runtime sets `shared` to the pointer that kernels take. A host-only array is a variable whose value the
// region was given, and which must therefore not change.
typedef struct {
  void* host; long elementBytes, alignment; int flags, rank; adsmMapAxis* axes; void* shared;
} adsmMapArray;

typedef struct {
  const char* name; adsmMapModule* module;
  int kernelCount; adsmMapKernel* kernels; adsmMapLoad* loads;
  int arrayCount; adsmMapArray* arrays;
  int pass, ran; double secondsLeft; void* state;
} adsmMapRegion;

// The caller makes all of the region's launches for as long as this is true: once to have them counted, and
// once more if they are to run. If `ran` is then false, nothing has changed, and the original loops must run.
__attribute__((visibility("default"))) int adsmMapNextPass(adsmMapRegion* region);

// `points` has a span for x, y and z. The kernel's first arguments are the first point of each axis that it
// uses, and `arguments` points at those members. False: the count has shown a loss; return without another call.
__attribute__((visibility("default")))
int adsmMapLaunch(adsmMapRegion* region, int kernel, adsmMapSpan* points, void** arguments);
)
// clang-format on
