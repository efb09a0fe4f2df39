#pragma once

#include <optional>

#include "libadsm/opencl/compiler/binary.hpp"
#include "libadsm/opencl/context.hpp"

namespace adsm::opencl {

struct Program : Handled<Program, cl_program, CL_INVALID_PROGRAM> {
  // What the latest build left.
  struct State {
    cl_build_status status = CL_BUILD_NONE;
    std::string options, log;
    std::shared_ptr<const Binary> binary;
  };

  explicit Program(std::shared_ptr<Context> context) : context(std::move(context)) {}

  const std::shared_ptr<Context> context;
  std::optional<std::string> source;
  bool isLinked = false;  // it comes from clLinkProgram, and cannot be built again

  State state();
  // Runs one step of building. A failure's log is kept, and its cause becomes one of the codes.
  void build(const char* options, cl_int badOptions, cl_int badCode, const std::function<Binary()>& step);
  void load(Binary binary);

  // The executable, which no build replaces until the matching `detachKernel`.
  std::shared_ptr<const Binary> attachKernel();
  void detachKernel();
  std::shared_ptr<const Binary> executable();  // fails if there is none

 private:
  std::shared_ptr<const Binary> executableUnderLock() const;

  std::mutex mutex_;
  State state_;
  std::size_t kernels_ = 0;
};

}  // namespace adsm::opencl
