#pragma once

#include <memory>

#include "libadsm/ptx/ir.hpp"

namespace adsm::ptx {

// Linked files of PTX whose kernels are read when they are needed, since most are never launched. Until then
// a kernel may be a mere declaration. Indices are those that `parse` and `link` give. Throws FormatError.
class LazyModule {
 public:
  explicit LazyModule(std::vector<std::string> texts);
  ~LazyModule();

  const Module& module() const;
  // Changes nothing in the module but that kernel, and does nothing for any other name.
  void readKernel(std::string_view name);

 private:
  struct File;
  Module linkFiles() const;

  std::vector<std::unique_ptr<File>> files_;
  Module linked_;  // if there are several
};

}  // namespace adsm::ptx
