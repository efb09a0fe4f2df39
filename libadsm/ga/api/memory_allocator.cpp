// MA, the allocator that comes with Global Arrays. Blocks come from malloc; the sizes given to MA_init only
// limit them.
#include <macdecls.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "libadsm/ga/failure.hpp"

namespace adsm::ga {
namespace {

constexpr long alignment = 64;  // of blocks and bases alike, so that a whole number of elements lies between

}  // namespace
}  // namespace adsm::ga

#pragma GCC visibility push(default)
extern "C" {
alignas(adsm::ga::alignment) char ma_cb_char[2];
alignas(adsm::ga::alignment) int ma_cb_int[2];
alignas(adsm::ga::alignment) long ma_cb_long[2];
alignas(adsm::ga::alignment) long long ma_cb_longlong[2];
alignas(adsm::ga::alignment) float ma_cb_float[2];
alignas(adsm::ga::alignment) double ma_cb_dbl[2];
alignas(adsm::ga::alignment) MA_LongDouble ma_cb_ldbl[2];
alignas(adsm::ga::alignment) MA_SingleComplex ma_cb_scpl[2];
alignas(adsm::ga::alignment) MA_DoubleComplex ma_cb_dcpl[2];
alignas(adsm::ga::alignment) MA_LongDoubleComplex ma_cb_ldcpl[2];
}
#pragma GCC visibility pop

namespace adsm::ga {
namespace {

enum Region : std::uint8_t { stack, heap };

struct Base {
  void* address;
  long elementBytes;
};

template <typename Value>
Base baseOf(Value* address) {
  return {address, sizeof(Value)};
}

Base baseOf(Integer type) {
  const std::array<Base, MT_NUMTYPES> bases{
      baseOf(ma_cb_char), baseOf(ma_cb_int),     baseOf(ma_cb_long),  baseOf(ma_cb_float), baseOf(ma_cb_dbl),
      baseOf(ma_cb_ldbl), baseOf(ma_cb_scpl),    baseOf(ma_cb_dcpl),  baseOf(ma_cb_ldcpl), baseOf(ma_cb_char),
      baseOf(ma_cb_long), baseOf(ma_cb_long),    baseOf(ma_cb_float), baseOf(ma_cb_dbl),   baseOf(ma_cb_scpl),
      baseOf(ma_cb_dcpl), baseOf(ma_cb_longlong)};
  if (type < MT_FIRST || type > MT_LAST)
    fail("%ld is not a type: they are from %d to %d", type, MT_FIRST, MT_LAST);
  return bases[type - MT_FIRST];
}

class Allocator {
 public:
  std::recursive_mutex mutex;
  bool isInitialised = false, failsHard = false, printsErrors = true, verifies = false;
  Integer alignmentPower = 0;
  void (*onError)() = nullptr;

  bool initialise(Integer type, Integer stackElements, Integer heapElements) {
    constexpr long byDefault = 1 << 20;
    const auto bytes = [&](Integer elements) {
      return elements < 0 ? byDefault : elements * baseOf(type).elementBytes;
    };
    limits_ = {bytes(stackElements), bytes(heapElements)};
    return isInitialised = true;
  }

  long leftInAll() const { return std::max(limits_[stack] + limits_[heap] - used_[stack] - used_[heap], 0L); }
  long leftIn(Region region) const {
    return std::max(std::min(limits_[region] - used_[region], leftInAll()), 0L);
  }

  bool allocate(Region region, Integer type, Integer count, const char* name, Integer* handle) {
    if (!isInitialised) return refuse("MA_init has not been called");
    const long each = baseOf(type).elementBytes;
    if (count < 0 || count > leftInAll() / each) {
      return refuse(std::to_string(count) + " elements were asked for, and there is room for " +
                    std::to_string(leftInAll() / each));
    }
    const long unit = std::max(alignment, 1L << alignmentPower);
    void* memory = std::aligned_alloc(unit, (count * each / unit + 1) * unit);
    if (memory == nullptr) return refuse("out of memory");
    blocks_[*required(handle, "memhandle") = ++latest_] = {region, type, count, memory,
                                                           name != nullptr ? name : ""};
    used_[region] += count * each;
    return true;
  }

  bool release(Region region, Integer handle) {
    if (!has(handle, region)) return false;
    const Block block = blocks_.extract(handle).mapped();
    used_[region] -= block.count * baseOf(block.type).elementBytes;
    std::free(block.memory);
    return true;
  }

  bool pop(Integer handle) {
    return has(handle, stack) &&
           (handle == top() ? release(stack, handle) : refuse("the block is not on top of the stack"));
  }

  bool chop(Integer handle) {
    if (!has(handle, stack)) return false;
    while (blocks_.contains(handle)) release(stack, top());
    return true;
  }

  bool shrink(Integer handle, Integer count) {
    if (!has(handle, heap)) return false;
    Block& block = blocks_[handle];
    if (count < 0) return refuse("the count is negative");
    if (count >= block.count) return release(heap, handle);
    block.count -= count;
    used_[heap] -= count * baseOf(block.type).elementBytes;
    return true;
  }

  bool pointerOf(Integer handle, void* pointer) {
    if (has(handle)) *static_cast<void**>(required(pointer, "pointer")) = blocks_[handle].memory;
    return blocks_.contains(handle);
  }

  bool indexOf(Integer handle, MA_AccessIndex* index) {
    if (!has(handle)) return false;
    const Base base = baseOf(blocks_[handle].type);
    const long distance = reinterpret_cast<std::intptr_t>(blocks_[handle].memory) -
                          reinterpret_cast<std::intptr_t>(base.address);
    *required(index, "index") = distance / base.elementBytes;
    return true;
  }

  bool next(Integer* iterator, Integer* handle) {
    const auto found = blocks_.upper_bound(*required(iterator, "ithandle"));
    if (found != blocks_.end()) *iterator = *required(handle, "memhandle") = found->first;
    return found != blocks_.end();
  }

  void printUse() const {
    std::printf("MA: %ld of %ld bytes of stack are in use, and %ld of %ld of heap\n", used_[stack],
                limits_[stack], used_[heap], limits_[heap]);
  }

  void printBlocks() const {
    for (const auto& [handle, block] : blocks_) {
      std::printf("%s block %ld \"%s\": %ld elements of type %ld\n", block.region == stack ? "stack" : "heap",
                  handle, block.name.c_str(), block.count, block.type);
    }
  }

  bool align(Integer power) {
    if (power < 0 || power > 30) return refuse("the alignment's power of two must be from 0 to 30");
    alignmentPower = power;
    return true;
  }

 private:
  struct Block {
    Region region;
    Integer type, count;
    void* memory;
    std::string name;
  };

  bool refuse(const std::string& why) const {
    if (failsHard && onError != nullptr) onError();
    if (failsHard) fail("%s", why.c_str());
    if (printsErrors) std::fprintf(stderr, "adsm-ga: %s: %s\n", currentCall, why.c_str());
    return false;
  }

  bool has(Integer handle) const {
    return blocks_.contains(handle) || refuse(std::to_string(handle) + " is not the handle of a block");
  }
  bool has(Integer handle, Region region) const {
    return has(handle) &&
           (blocks_.at(handle).region == region ||
            refuse(region == stack ? "the block is in the heap" : "the block is on the stack"));
  }

  Integer top() const {
    auto block = blocks_.rbegin();
    while (block->second.region != stack) ++block;
    return block->first;
  }

  std::array<long, 2> limits_{}, used_{};
  std::map<Integer, Block> blocks_;
  Integer latest_ = 0;
};

Allocator& ma = *new Allocator;

long elementsIn(long bytes, Integer type) {
  return bytes / baseOf(type).elementBytes;
}

}  // namespace

// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define ADSM_MA_CALL(Result, name, parameters, ...) \
  extern "C" ADSM_API Result name parameters {      \
    const std::lock_guard lock(ma.mutex);           \
    currentCall = #name;                            \
    return static_cast<Result>(__VA_ARGS__);        \
  }

// clang-format off
ADSM_MA_CALL(Boolean, MA_init, (Integer type, Integer stackSize, Integer heapSize), ma.initialise(type, stackSize, heapSize))
ADSM_MA_CALL(Boolean, MA_initialized, (void), ma.isInitialised)
ADSM_MA_CALL(Boolean, MA_allocate_heap, (Integer type, Integer count, const char* name, Integer* handle), ma.allocate(heap, type, count, name, handle))
ADSM_MA_CALL(Boolean, MA_alloc_get, (Integer type, Integer count, const char* name, Integer* handle, MA_AccessIndex* index), ma.allocate(heap, type, count, name, handle) && ma.indexOf(*handle, index))
ADSM_MA_CALL(Boolean, MA_free_heap, (Integer handle), ma.release(heap, handle))
ADSM_MA_CALL(Boolean, MA_free_heap_piece, (Integer handle, Integer count), ma.shrink(handle, count))
ADSM_MA_CALL(Boolean, MA_push_stack, (Integer type, Integer count, const char* name, Integer* handle), ma.allocate(stack, type, count, name, handle))
ADSM_MA_CALL(Boolean, MA_push_get, (Integer type, Integer count, const char* name, Integer* handle, MA_AccessIndex* index), ma.allocate(stack, type, count, name, handle) && ma.indexOf(*handle, index))
ADSM_MA_CALL(Boolean, MA_pop_stack, (Integer handle), ma.pop(handle))
ADSM_MA_CALL(Boolean, MA_chop_stack, (Integer handle), ma.chop(handle))
ADSM_MA_CALL(Boolean, MA_get_index, (Integer handle, MA_AccessIndex* index), ma.indexOf(handle, index))
ADSM_MA_CALL(Boolean, MA_get_pointer, (Integer handle, void* pointer), ma.pointerOf(handle, pointer))
ADSM_MA_CALL(Pointer, MA_get_mbase, (Integer type), baseOf(type).address)
ADSM_MA_CALL(Boolean, MA_init_memhandle_iterator, (Integer* iterator), (*required(iterator, "ithandle") = 0, MA_TRUE))
ADSM_MA_CALL(Boolean, MA_get_next_memhandle, (Integer* iterator, Integer* handle), ma.next(iterator, handle))
ADSM_MA_CALL(Integer, MA_inquire_avail, (Integer type), elementsIn(ma.leftInAll(), type))
ADSM_MA_CALL(Integer, MA_inquire_heap, (Integer type), elementsIn(ma.leftIn(heap), type))
ADSM_MA_CALL(Integer, MA_inquire_heap_check_stack, (Integer type), elementsIn(ma.leftIn(heap), type))
ADSM_MA_CALL(Integer, MA_inquire_heap_no_partition, (Integer type), elementsIn(ma.leftInAll(), type))
ADSM_MA_CALL(Integer, MA_inquire_stack, (Integer type), elementsIn(ma.leftIn(stack), type))
ADSM_MA_CALL(Integer, MA_inquire_stack_check_heap, (Integer type), elementsIn(ma.leftIn(stack), type))
ADSM_MA_CALL(Integer, MA_inquire_stack_no_partition, (Integer type), elementsIn(ma.leftInAll(), type))
ADSM_MA_CALL(Integer, MA_sizeof, (Integer type, Integer count, Integer inType), elementsIn(count * baseOf(type).elementBytes + baseOf(inType).elementBytes - 1, inType))
ADSM_MA_CALL(Integer, MA_sizeof_overhead, (Integer type), elementsIn(0, type))
ADSM_MA_CALL(Boolean, MA_set_hard_fail, (Boolean value), std::exchange(ma.failsHard, value != 0))
ADSM_MA_CALL(Boolean, MA_set_error_print, (Boolean value), std::exchange(ma.printsErrors, value != 0))
ADSM_MA_CALL(void, MA_set_error_callback, (void (*callback)(void)), ma.onError = callback)
ADSM_MA_CALL(Boolean, MA_set_numalign, (Integer power), ma.align(power))
ADSM_MA_CALL(Boolean, MA_get_numalign, (Integer* power), (*required(power, "value") = ma.alignmentPower, MA_TRUE))
ADSM_MA_CALL(void, MA_print_stats, (Boolean), ma.printUse())
ADSM_MA_CALL(void, MA_summarize_allocated_blocks, (void), ma.printBlocks())
// The records lie apart from the blocks, where the program cannot overwrite them, so there is nothing to verify.
ADSM_MA_CALL(Boolean, MA_set_auto_verify, (Boolean value), std::exchange(ma.verifies, value != 0))
ADSM_MA_CALL(Boolean, MA_verify_allocator_stuff, (void), ma.isInitialised)
ADSM_MA_CALL(void, MA_trace, (Boolean), 0)
// clang-format on

}  // namespace adsm::ga
