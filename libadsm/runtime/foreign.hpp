// Code that adsm cannot rewrite: NVIDIA's closed libraries, launches through the driver API, and kernels with
// no PTX. It all runs on the first device.
#pragma once

#include <optional>
#include <string>

namespace adsm::runtime {

struct Context;

// Names something in this process that queues work in the driver's streams without telling adsm.
std::optional<std::string> foreignLauncher();
inline bool hasClosedLibrary() {
  return foreignLauncher().has_value();
}

// Brings Context::mayHaveForeignWork up to date with the libraries loaded since, and returns it.
bool noticeForeignWork(Context& context);

// Whether the process has any foreign code. Once true, it stays so.
bool noticeForeignCode(Context& context);

// What to add to the report of an illegal address, which foreign code may have caused; else empty.
std::string foreignCodeAdvice(const Context& context);

}  // namespace adsm::runtime
