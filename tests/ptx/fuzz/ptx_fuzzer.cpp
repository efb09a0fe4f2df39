#include <cstdint>

#include "tests/ptx/fuzz/readers.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  adsm::test::readPtx({reinterpret_cast<const char*>(data), size});
  return 0;
}
