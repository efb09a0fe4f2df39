#include "libadsm/vgpu/engine/builtins.hpp"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <mutex>
#include <string>

#include "libadsm/vgpu/engine/rounding.hpp"
#include "libadsm/vgpu/engine/texture.h"

namespace adsm::vgpu {
namespace {

using Failure = KernelFailure::Kind;

class DeviceHeap {
 public:
  char* allocate(std::uint64_t size) {
    const std::lock_guard lock(mutex_);
    if (size > capacity - used_) return nullptr;
    auto* pointer = static_cast<char*>(std::aligned_alloc(16, alignUp(size + 1, 16)));
    if (pointer == nullptr) return nullptr;
    sizes_[pointer] = size;
    used_ += size;
    everUsed_ = true;
    return pointer;
  }

  bool free(char* pointer) {
    const std::lock_guard lock(mutex_);
    const auto entry = sizes_.extract(pointer);
    if (entry.empty()) return false;
    used_ -= entry.mapped();
    std::free(pointer);
    return true;
  }

  bool holds(const char* pointer, std::size_t size) {
    if (!everUsed_) return false;
    const std::lock_guard lock(mutex_);
    const auto entry = sizes_.lower_bound(pointer);
    return entry != sizes_.end() && pointer - entry->first + size <= entry->second;
  }

 private:
  static constexpr std::uint64_t capacity = std::uint64_t{1} << 30;

  std::mutex mutex_;
  std::map<const char*, std::size_t, std::greater<>> sizes_;
  std::uint64_t used_ = 0;
  std::atomic<bool> everUsed_ = false;
};

DeviceHeap& deviceHeap() {
  static DeviceHeap& heap = *new DeviceHeap;  // a kernel may outlive main
  return heap;
}

// Reads a thread's generic memory. Any read may end the kernel by a long jump, so nothing here is on the
// stack that has a destructor.
struct Reader {
  Warp& warp;
  unsigned lane;

  template <typename Value>
  Value read(std::uint64_t address) const {
    Value value;
    const AccessDescription access{ptx::Space::generic, MemoryAccess::Kind::read, sizeof value};
    std::memcpy(&value, warp.owner->check(warp, lane, address, access), sizeof value);
    return value;
  }

  const char* readText(std::uint64_t address, std::string& text,
                       std::size_t limit = std::string::npos) const {
    text = address == 0 ? "(null)" : "";
    for (char c = 0; address != 0 && text.size() < limit && (c = read<char>(address)) != 0; ++address)
      text += c;
    return text.c_str();
  }
};

thread_local std::string output, texts[3];

class Printer {
 public:
  Printer(const Reader& reader, std::uint64_t arguments) : reader_(reader), next_(arguments) {}

  // Returns the number of arguments, as CUDA's printf does.
  int print(const char* format) {
    output.clear();
    while (*format != 0) {
      if (*format == '%') {
        format = convert(format);
      } else {
        output += *format++;
      }
    }
    std::fwrite(output.data(), 1, output.size(), stdout);
    return count_;
  }

 private:
  template <typename Value>
  Value take() {
    ++count_;
    next_ = alignUp(next_, sizeof(Value)) + sizeof(Value);
    return reader_.read<Value>(next_ - sizeof(Value));
  }

  // A width or a precision.
  int takeNumber(const char*& format) {
    if (*format == '*') {
      ++format;
      return std::min(take<int>(), maxWidth);
    }
    int number = 0;
    for (; *format >= '0' && *format <= '9'; ++format)
      number = std::min(10 * number + *format - '0', maxWidth);
    return number;
  }

  // Prints the conversion that starts here, and returns what follows it.
  const char* convert(const char* const start) {
    const int flags = std::strspn(start + 1, "-+ #0");
    const char* format = start + 1 + flags;
    const int width = std::max(takeNumber(format), -maxWidth);
    const int precision = *format == '.' ? takeNumber(++format) : -1;
    const std::string_view size(format, std::strspn(format, "hlzjt"));
    format += size.size();
    const char conversion = *format;
    const auto append = [&](const char* length, auto value) {
      char pattern[32];
      std::snprintf(pattern, sizeof pattern, "%%%.*s*.*%s%c", std::min(flags, 16), start + 1, length,
                    conversion);
      const std::size_t end = output.size();
      output.resize(end + std::max(std::snprintf(nullptr, 0, pattern, width, precision, value), 0));
      std::snprintf(&output[end], output.size() - end + 1, pattern, width, precision, value);
    };
    const auto isOneOf = [&](std::string_view set) { return set.find(conversion) != std::string_view::npos; };

    if (isOneOf("diouxX") && !size.empty() && size[0] != 'h') {
      append("ll", take<long long>());
    } else if (isOneOf("diouxXc")) {
      append(size == "h" ? "h" : size == "hh" ? "hh" : "", take<int>());
    } else if (isOneOf("aAeEfFgG")) {
      append("", take<double>());
    } else if (conversion == 'p') {
      append("", take<void*>());
    } else if (conversion == 's') {
      append("", reader_.readText(take<std::uint64_t>(), texts[1], precision));
    } else if (conversion == '%') {
      output += '%';
    } else {
      output.append(start, format);
      return format;
    }
    return format + 1;
  }

  static constexpr int maxWidth = 1 << 16;

  const Reader& reader_;
  std::uint64_t next_;
  int count_ = 0;
};

char* check(AdsmWarp* state, AdsmU32 lane, AdsmU64 address, AdsmU32 description) {
  Warp& warp = *static_cast<Warp*>(state);
  return warp.owner->check(warp, lane, address, decodeAccess(description));
}

AdsmU32 allocate(AdsmWarp* state, AdsmU32 lane, AdsmU64 bytes, AdsmU32 alignment) {
  Warp& warp = *static_cast<Warp*>(state);
  const Program& program = warp.owner->program();
  const std::uint64_t offset = alignUp(warp.allocated[lane], std::max(alignment, 8U));
  if (bytes > program.allocaBytes || offset + bytes > program.allocaBytes) {
    failAt(warp, lane, Failure::stackOverflow, "alloca needs more than %u bytes", program.allocaBytes);
  }
  warp.allocated[lane] = offset + bytes;
  return program.stackBytes + offset;
}

int perform(AdsmTextureCall& call, std::uint64_t displacement) {
  adsmTexturePlace place{call.handle, displacement, call.shape, call.layer, call.floatCoordinates};
  std::ranges::copy(call.coordinates, place.coordinates);
  std::ranges::copy(call.offset, place.offset);
  switch (call.operation) {
    case adsmFetch: return adsmTextureFetch(&place, call.data);
    case adsmGather: return adsmTextureGather(&place, call.option, call.data);
    case adsmLoad: return adsmSurfaceLoad(&place, call.option, call.data, call.bytes);
    case adsmStore: return adsmSurfaceStore(&place, call.option, call.data, call.bytes);
    default: break;
  }
  const auto& object = *reinterpret_cast<const adsmTexture*>(call.handle + displacement);
  call.data[0] = object.extent[call.option];
  return object.magic == adsmTextureMagic || object.magic == adsmSurfaceMagic ? adsmTextureDone
                                                                              : adsmTextureBadHandle;
}

void texture(AdsmWarp* state, AdsmU32 lane, AdsmTextureCall* call) {
  const Warp& warp = *static_cast<Warp*>(state);
  switch (perform(*call, warp.block->displacement)) {
    case adsmTextureDone: return;
    case adsmTextureOutOfRange:
      failAt(warp, lane, Failure::illegalAddress, "a surface access is out of range");
    case adsmTextureMisaligned:
      failAt(warp, lane, Failure::misalignedAddress, "a surface access is misaligned");
    default:
      failAt(warp, lane, Failure::illegalAddress,
             "%#" PRIx64 " is not a texture or surface object of the right kind", call->handle);
  }
}

AdsmU64 nanoseconds() {
  return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count();
}

}  // namespace

const AdsmHost hostFunctions{check,     allocate,     texture,        nanoseconds,
                             roundReal, roundInteger, directedSingle, directedDouble};

bool isOnDeviceHeap(const char* pointer, std::size_t size) {
  return deviceHeap().holds(pointer, size);
}

void callBuiltin(Builtin builtin, Warp& warp, unsigned lane, char* slots) {
  const Reader reader{warp, lane};
  const std::uint64_t displacement = warp.block->displacement;
  const auto slot = [&](int index) -> std::uint64_t& {
    return *reinterpret_cast<std::uint64_t*>(slots + index * slotAlignment);
  };
  switch (builtin) {
    case Builtin::none: break;
    case Builtin::print:
      slot(0) = slot(1) == 0 ? -1 : Printer(reader, slot(2)).print(reader.readText(slot(1), texts[0]));
      break;
    case Builtin::assertFail:
      failAt(warp, lane, Failure::assertion, "%s:%u: %s: Assertion `%s` failed.",
             reader.readText(slot(1), texts[0]), static_cast<unsigned>(slot(2)),
             reader.readText(slot(3), texts[1], 512), reader.readText(slot(0), texts[2]));
    case Builtin::allocate: {
      const char* pointer = deviceHeap().allocate(slot(1));
      slot(0) = pointer == nullptr ? 0 : reinterpret_cast<std::uintptr_t>(pointer) - displacement;
      break;
    }
    case Builtin::free:
      if (slot(0) != 0 && !deviceHeap().free(reinterpret_cast<char*>(slot(0) + displacement))) {
        failAt(warp, lane, Failure::illegalAddress, "free of %#" PRIx64 ", which malloc did not give",
               slot(0));
      }
      break;
  }
}

}  // namespace adsm::vgpu
