#pragma once

#include <unwind.h>

#include <array>
#include <cstdint>

namespace adsm::os {

// Addresses inside the calls that led here, innermost first, and then zeros.
using Stack = std::array<std::uintptr_t, 20>;

// Needs neither malloc nor the C++ library.
inline Stack callers() {
  struct Walk {
    Stack stack{};
    std::size_t depth = 0;
  } walk;
  const auto step = [](_Unwind_Context* frame, void* state) {
    auto& [stack, depth] = *static_cast<Walk*>(state);
    const std::uintptr_t returnAddress = _Unwind_GetIP(frame);
    if (returnAddress != 0) stack[depth++] = returnAddress - 1;
    return depth < stack.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
  };
  _Unwind_Backtrace(step, &walk);
  return walk.stack;
}

}  // namespace adsm::os
