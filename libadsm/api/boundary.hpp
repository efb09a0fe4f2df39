// Where the C API's failures become codes.
#pragma once

#include <adsm/adsm.h>

namespace adsm::api {

// Call in a catch block. Keeps the message for adsmGetErrorString.
adsmError_t codeOfCurrentException() noexcept;

template <typename Body>
adsmError_t guarded(const Body& body) noexcept {
  try {
    body();
    return adsmSuccess;
  } catch (...) {
    return codeOfCurrentException();
  }
}

void requireNotNull(bool present, const char* parameter);

}  // namespace adsm::api

// Throws if the parameter is null; else it is the parameter.
#define ADSM_REQUIRED(parameter) (adsm::api::requireNotNull((parameter) != nullptr, #parameter), (parameter))
