// From an ND-range to launches of the runtime.
#include <algorithm>

#include "libadsm/driver/clock.hpp"
#include "libadsm/opencl/compiler/launch_values.h"
#include "libadsm/opencl/kernel.hpp"
#include "libadsm/opencl/queue.hpp"
#include "libadsm/runtime/runtime.hpp"

using namespace adsm;
using namespace adsm::opencl;

namespace {

using Sizes = std::array<size_t, 3>;

constexpr Sizes largestGrid{INT32_MAX, 65535, 65535};
constexpr size_t safeGroup = 256;  // every kernel has the registers for so many work items

struct NdRange {
  cl_uint dimensions = 1;
  Sizes offset{0, 0, 0}, global{1, 1, 1}, local{1, 1, 1};

  bool isEmpty() const { return std::ranges::count(global, 0) != 0; }
};

// The largest divisor within the limit; of those, one that fills warps if it can.
size_t divisorOf(size_t size, size_t limit, size_t preferredMultiple) {
  for (const size_t step : {preferredMultiple, size_t{1}}) {
    for (size_t divisor = roundDown(std::min(size, limit), step); divisor != 0 && size % step == 0;
         divisor -= step) {
      if (size % divisor == 0) return divisor;
    }
  }
  return 1;
}

// A row of a group is a warp, as far as the other dimensions can make up the rest.
Sizes chooseGroup(const Sizes& global) {
  Sizes local{divisorOf(global[0], warpSize, warpSize), 1, 1};
  local[1] = divisorOf(global[1], safeGroup / std::max(local[0], warpSize), 1);
  local[2] = divisorOf(global[2], safeGroup / std::max(local[0], warpSize) / local[1], 1);
  for (size_t axis = 0; axis < local.size(); ++axis) {
    const size_t others = local[0] * local[1] * local[2] / local[axis];
    local[axis] = divisorOf(global[axis], std::min(safeGroup / others, largestGroupExtent[axis]),
                            axis == 0 ? warpSize : 1);
  }
  return local;
}

NdRange checkedRange(Kernel& kernel, cl_uint dimensions, const size_t* offset, const size_t* global,
                     const size_t* local) {
  NdRange range{.dimensions = dimensions};
  require(dimensions >= 1 && dimensions <= range.global.size(), CL_INVALID_WORK_DIMENSION);
  if (global == nullptr) return {.global = {}};
  size_t items = 1;
  for (cl_uint axis = 0; axis < dimensions; ++axis) {
    range.global[axis] = global[axis];
    if (offset != nullptr) range.offset[axis] = offset[axis];
    if (local != nullptr) range.local[axis] = local[axis];
    require(!__builtin_mul_overflow(items, global[axis], &items) && items <= PTRDIFF_MAX,
            CL_INVALID_GLOBAL_WORK_SIZE);
    require(range.offset[axis] <= SIZE_MAX - global[axis], CL_INVALID_GLOBAL_OFFSET);
  }
  if (range.isEmpty()) return range;

  const Sizes& required = kernel.signature().requiredGroup;
  if (local == nullptr) range.local = required[0] != 0 ? required : chooseGroup(range.global);
  require(required[0] == 0 || range.local == required, CL_INVALID_WORK_GROUP_SIZE);
  size_t threads = 1;
  for (const size_t extent : range.local) threads *= std::min(extent, largestGroup + 1);
  require(threads != 0 && (threads <= safeGroup || threads <= kernel.largestGroup()),
          CL_INVALID_WORK_GROUP_SIZE);
  for (size_t axis = 0; axis < range.local.size(); ++axis) {
    require(range.local[axis] <= largestGroupExtent[axis], CL_INVALID_WORK_ITEM_SIZE);
    require(range.global[axis] % range.local[axis] == 0, CL_INVALID_WORK_GROUP_SIZE);
  }
  return range;
}

ptx::Dim3 asDim3(const Sizes& sizes) {
  return {static_cast<std::uint32_t>(sizes[0]), static_cast<std::uint32_t>(sizes[1]),
          static_cast<std::uint32_t>(sizes[2])};
}

struct Launch {
  const void* code;
  const ptx::ParameterLayout* layout;
  bool prints;
  NdRange range;
  Arguments arguments;

  void operator()(CUstream stream) {
    if (range.isEmpty()) return;
    for (const auto& [buffer, mayWrite] : arguments.buffers)
      buffer->use(buffer->part(0, buffer->size), mayWrite, stream);
    if (prints) notePrinting();

    std::array<std::uint64_t, ADSM_LAUNCH_VALUES> values{};
    boost::container::small_vector<void*, 32> pointers;
    for (const ptx::ParameterLayout::Slot slot : layout->slots)
      pointers.push_back(arguments.values.data() + slot.offset);
    pointers.back() = values.data();

    values[ADSM_WORK_DIM] = range.dimensions;
    for (Sizes first{}; first[2] * range.local[2] < range.global[2];) {
      Sizes grid{};
      for (size_t axis = 0; axis < grid.size(); ++axis) {
        const size_t groups = range.global[axis] / range.local[axis];
        grid[axis] = std::min(groups - first[axis], largestGrid[axis]);
        values[ADSM_FIRST_GLOBAL_ID + axis] = range.offset[axis] + first[axis] * range.local[axis];
        values[ADSM_FIRST_GROUP + axis] = first[axis];
        values[ADSM_GROUP_COUNT + axis] = groups;
        values[ADSM_GLOBAL_OFFSET + axis] = range.offset[axis];
      }
      runtime::launch(
          {code, asDim3(grid), asDim3(range.local), pointers.data(), arguments.dynamicLocalBytes, stream});
      // On to the next grid, as an odometer counts.
      for (size_t axis = 0; (first[axis] += grid[axis]) == values[ADSM_GROUP_COUNT + axis] && axis < 2;
           ++axis)
        first[axis] = 0;
    }
  }
};

cl_int enqueue(cl_command_queue queueHandle, cl_kernel kernelHandle, Request request, cl_uint dimensions,
               const size_t* offset, const size_t* global, const size_t* local) {
  return call([&] {
    const auto queue = Queue::get(queueHandle);
    const auto kernel = Kernel::get(kernelHandle);
    require(kernel->program->context == queue->context, CL_INVALID_CONTEXT);
    Launch launch{kernel->code(), &kernel->layout(), kernel->signature().prints,
                  checkedRange(*kernel, dimensions, offset, global, local), kernel->arguments()};
    // Once a launch is issued, the host's accesses to its data wait for it. And a modelled time must not
    // depend on how two threads meet.
    request.mayJoinBurst = !launch.arguments.hasPointers && driver::clock::modelled == nullptr;
    queue->enqueue(request, std::move(launch));
  });
}

}  // namespace

cl_int clEnqueueNDRangeKernel(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                              const size_t* offset, const size_t* global, const size_t* local,
                              cl_uint waitCount, const cl_event* waitList, cl_event* event) {
  return enqueue(queue, kernel, {CL_COMMAND_NDRANGE_KERNEL, waitCount, waitList, event}, dimensions, offset,
                 global, local);
}

cl_int clEnqueueTask(cl_command_queue queue, cl_kernel kernel, cl_uint waitCount, const cl_event* waitList,
                     cl_event* event) {
  const size_t one = 1;
  return enqueue(queue, kernel, {CL_COMMAND_TASK, waitCount, waitList, event}, 1, nullptr, &one, &one);
}
