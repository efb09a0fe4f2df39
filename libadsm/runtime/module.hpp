// Device code, and its variables' one logical copy. A module is parsed when it is first needed.
// But for registration, all of it is used under the runtime's lock.
#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "libadsm/ptx/image.hpp"
#include "libadsm/ptx/lazy_module.hpp"
#include "libadsm/runtime/context.hpp"

namespace adsm::runtime {

class Module {
 public:
  explicit Module(const void* wrapper);
  Module(std::string path, std::vector<std::byte> file);
  ~Module();

  const std::string& name() const { return name_; }
  bool hasPtx(const Context& context);
  // Only if it has PTX. A kernel of the program is sure to have its body only once it has been named here.
  const ptx::Module& ir(const Context& context, std::string_view kernel = {});
  CUmodule native(const Context& context);  // else: as the first device's driver loads it

  bool isLoadedNatively() const { return native_ != nullptr; }

  Kernel& kernel(const std::string& name);
  bool hasKernels() const { return !kernels_.empty(); }

  // Where each of the IR's variables is; 0 for one that is private to the code, or has not been needed yet.
  const std::vector<std::uint64_t>& addresses() const { return addresses_; }
  std::uint64_t place(Context& context, std::uint32_t variable);
  std::vector<std::uint8_t> initialContent(Context& context, std::uint32_t variable);  // zeros follow it
  std::span<std::byte> variable(Context& context, const std::string& name);

 private:
  std::string name_ = "the program";
  const void* wrapper_ = nullptr;
  std::vector<std::byte> file_;
  std::optional<std::vector<std::string>> texts_;
  std::optional<ptx::LazyModule> code_;
  CUmodule native_ = nullptr;
  std::vector<std::uint64_t> addresses_;
  std::map<std::string, std::unique_ptr<Kernel>> kernels_;
};

// Throws unless it is a registered host function or a result of findKernel.
Kernel& lookUpKernel(const void* handle);
bool anyKernelLacksPtx(const Context& context);

}  // namespace adsm::runtime
