#pragma once

#include <adsm/virtual.h>
#include <dlfcn.h>

#include <cstdint>

// The calls that the virtual GPUs' driver gets while `work` runs; none on a real driver.
template <typename Work>
adsmVirtualCalls meterDriver(const Work& work, std::uint64_t sleepNanoseconds = 0) {
  void* driver = dlopen("libadsm-vgpu.so", RTLD_NOW | RTLD_NOLOAD);
  const auto setMeter = driver == nullptr
                            ? nullptr
                            : reinterpret_cast<adsmVirtualMeterFunction>(dlsym(driver, "adsmVirtualMeter"));
  adsmVirtualCalls calls{};
  calls.sleepNanoseconds = sleepNanoseconds;
  if (setMeter != nullptr) setMeter(&calls);
  work();
  if (setMeter != nullptr) setMeter(nullptr);
  return calls;
}
