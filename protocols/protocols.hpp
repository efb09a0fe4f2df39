// The built-in protocols. Each is written against adsm/protocol.h alone, as a plug-in would be.
#pragma once

#include <adsm/protocol.h>

#include <cstdint>
#include <map>

namespace adsm::protocols {

extern const adsmProtocol adaptive, batch, lazy, rolling;

using Objects = std::map<std::uint64_t, adsmRange>;  // by their first address

// hook<&Policy::method> is the C function that calls that method on the state.
template <auto method>
inline constexpr auto hook = nullptr;
template <typename Policy, typename Result, typename... Arguments, Result (Policy::*method)(Arguments...)>
inline constexpr auto hook<method> = +[](void* state, Arguments... arguments) -> Result {
  return (static_cast<Policy*>(state)->*method)(arguments...);
};

template <typename Policy>
void* create(adsmMechanism* mechanism) {
  return new Policy{mechanism};
}

}  // namespace adsm::protocols
