// Global Arrays has no error codes: a mistake ends the job, with a message that names the call.
#pragma once

#include <adsm/adsm.h>

namespace adsm::ga {

// The call of the program that this thread is in.
extern __thread const char* currentCall __attribute__((tls_model("initial-exec")));

[[noreturn, gnu::cold, gnu::format(printf, 1, 2)]] void fail(const char* format, ...);
[[noreturn]] void endJob(int status);

inline void check(adsmError_t error) {
  if (error != adsmSuccess) fail("%s", adsmGetErrorString(error));
}

template <typename Value>
Value* required(Value* pointer, const char* what) {
  if (pointer == nullptr) fail("%s is null", what);
  return pointer;
}

}  // namespace adsm::ga
