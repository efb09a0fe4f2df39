#pragma once

#include <adsm/adsm.h>

#include <stdexcept>
#include <string>

namespace adsm {

// Every failure inside libadsm. Front ends turn it into their own codes.
class Error : public std::runtime_error {
 public:
  Error(adsmError_t code, const std::string& message, int driverResult = 0)
      : std::runtime_error(message), code_(code), driverResult_(driverResult) {}

  adsmError_t code() const { return code_; }
  int driverResult() const { return driverResult_; }  // the CUresult behind it, or 0
  bool sticky() const { return code_ == adsmErrorIllegalAddress || code_ == adsmErrorKernelFailed; }

 private:
  adsmError_t code_;
  int driverResult_;
};

}  // namespace adsm
