// Gives a region's kernels its arrays: in place if they are shared memory or can become it, and else as
// copies.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "libadsm/map/abi.hpp"
#include "libadsm/transfer/range.hpp"

namespace adsm::map {

class Arrays {
 public:
  explicit Arrays(std::span<adsmMapArray> arrays);

  // Whether the mapper's view holds: different subscripts, or different arrays, mean different bytes.
  bool areDistinct() const;
  // Makes shared memory of what can be, and returns the bytes that must be copied to the devices and back.
  double shareInPlace();
  // False if the rest cannot be read or does not fit.
  bool copyIn();
  // Stores only the bytes that kernels changed, since other threads may own those in between.
  void copyOut();

 private:
  struct Release {
    void operator()(std::byte* memory) const;
  };
  struct Entry {
    adsmMapArray* array = nullptr;
    Range bytes;  // from the first that may be used to the last
    bool inPlace = false;
    std::unique_ptr<std::byte, Release> memory;
    std::vector<std::byte> twin;
  };

  std::vector<Entry> entries_;
  bool valid_ = true;
};

}  // namespace adsm::map
