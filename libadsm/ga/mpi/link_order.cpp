// A program that was linked with libmpi before this library would pass the wrappers by. So its calls are
// bound to them when the library is loaded.
#include "os/imports.hpp"
#include "os/library.hpp"

namespace adsm::ga::mpi {
namespace {

[[gnu::constructor]] void standInFrontOfMpi() {
  // Otherwise the calls reach this library already, or a profiler that is not to be pushed aside.
  if (os::findInProcess("MPI_Init") != os::findInProcess("PMPI_Init")) return;
  const std::string self = os::fileHolding(reinterpret_cast<const void*>(&standInFrontOfMpi));
  os::ImportRedirector::Targets wrappers;
  for (const std::string_view name : os::importsStartingWith("MPI_")) {
    void* own = os::findInLoaded(self.c_str(), std::string(name).c_str());
    if (own != nullptr && os::fileHolding(own) == self) wrappers.emplace(name, own);
  }
  os::ImportRedirector(std::move(wrappers)).update();
}

}  // namespace
}  // namespace adsm::ga::mpi
