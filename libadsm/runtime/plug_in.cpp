#include "libadsm/runtime/plug_in.hpp"

#include <fmt/format.h>

#include <filesystem>

#include "libadsm/driver/error.hpp"
#include "os/library.hpp"

namespace adsm::runtime {

const adsmProtocol& loadPlugIn(const std::string& path) {
  const auto refuse = [&](const std::string& why) {
    return Error(adsmErrorInvalidSetting, fmt::format("the plug-in {} cannot be used: {}", path, why));
  };
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error))
    throw refuse(error ? error.message() : "it is not a file");
  std::string failure;
  const std::optional<os::Library> library = os::Library::open(std::filesystem::absolute(path), failure);
  if (!library) {
    throw refuse(
        fmt::format("it does not load as a shared library, which `cc -shared -fPIC` makes ({})", failure));
  }
  const auto get = library->find<decltype(&adsmGetProtocol)>("adsmGetProtocol");
  if (get == nullptr) throw refuse("it does not export adsmGetProtocol, as <adsm/protocol.h> declares it");
  const adsmProtocol* protocol = get();
  if (protocol == nullptr) throw refuse("its adsmGetProtocol returns NULL");
  if (protocol->version != ADSM_PROTOCOL_VERSION) {
    throw refuse(
        fmt::format("it was built for version {} of adsm/protocol.h, and this is version {}; set "
                    "its version to ADSM_PROTOCOL_VERSION, and rebuild it",
                    protocol->version, ADSM_PROTOCOL_VERSION));
  }
  return *protocol;
}

}  // namespace adsm::runtime
