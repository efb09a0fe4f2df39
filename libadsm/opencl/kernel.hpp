#pragma once

#include <atomic>
#include <boost/container/small_vector.hpp>

#include "libadsm/opencl/buffer.hpp"
#include "libadsm/opencl/program.hpp"
#include "libadsm/ptx/ir.hpp"

namespace adsm::opencl {

// The arguments of one launch.
struct Arguments {
  boost::container::small_vector<std::byte, 96> values;  // as the kernel's layout has them
  struct Use {
    std::shared_ptr<Buffer> buffer;
    bool mayWrite;
  };
  boost::container::small_vector<Use, 4> buffers;
  std::size_t dynamicLocalBytes = 0;
  bool hasPointers = false;  // to memory that the host may touch without asking
};

class Kernel : public Handled<Kernel, cl_kernel, CL_INVALID_KERNEL> {
 public:
  Kernel(std::shared_ptr<Program> program, std::string_view name);
  ~Kernel() override;

  const std::shared_ptr<Program> program;
  const Signature& signature() const { return *signature_; }
  const ptx::ParameterLayout& layout() const { return *layout_; }  // it lasts as long as the process
  const void* code() const { return code_; }                       // the runtime's handle

  void set(cl_uint index, std::size_t size, const void* value);
  void setPointer(cl_uint index, const void* pointer);
  void copyArguments(Kernel& other);

  Arguments arguments();     // fails unless all are set, and fit
  std::size_t localBytes();  // with those of the arguments set so far
  std::size_t largestGroup();

 private:
  struct Argument {
    bool isSet = false, isPointer = false;
    std::size_t offset = 0;  // in values_
    std::size_t localBytes = 0;
    // Setting an argument does not keep its buffer alive.
    std::optional<std::weak_ptr<Buffer>> buffer;
  };

  const Parameter& parameter(cl_uint index) const;
  void store(cl_uint index, const void* value, std::size_t localBytes, const std::shared_ptr<Buffer>& buffer,
             bool isPointer = false);
  std::size_t placeLocalArguments();

  std::shared_ptr<const Signature> signature_;
  const void* code_ = nullptr;
  const ptx::ParameterLayout* layout_ = nullptr;
  std::atomic<std::size_t> largestGroup_ = 0;

  std::mutex mutex_;
  std::vector<Argument> arguments_;
  std::vector<std::byte> values_;
};

}  // namespace adsm::opencl
