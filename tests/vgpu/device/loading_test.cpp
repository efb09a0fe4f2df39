// How Driver::openNvidia judges what it finds under the name libcuda.so.1.
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "tests/vgpu/device/support.hpp"

namespace adsm::test {
namespace {

// Opens the driver in a new process that finds `library` first. Says what came of it.
class Loading : public testing::Test {
 protected:
  void expectOutcome(const std::string& library, const std::string& words) {
    const char* before = std::getenv("LD_LIBRARY_PATH");
    const std::string searchPath = before != nullptr ? before : "";
    // The child runs this test again from its start, and must not make a folder of its own.
    std::string folder = testing::TempDir() + "adsm-driver-XXXXXX";
    const bool parent = !std::filesystem::exists(searchPath.substr(0, searchPath.find(':')) + "/mocked");
    if (parent) {
      ASSERT_NE(mkdtemp(folder.data()), nullptr);
      std::filesystem::create_symlink(library, folder + "/libcuda.so.1");
      std::filesystem::create_directory(folder + "/mocked");
      setenv("LD_LIBRARY_PATH", (folder + ":" + searchPath).c_str(), 1);
    }
    inFreshProcess([&] { EXPECT_PRED_FORMAT2(testing::IsSubstring, words, outcome()); });
    setenv("LD_LIBRARY_PATH", searchPath.c_str(), 1);
    std::filesystem::remove_all(folder);
  }

  void expectOfMock(int initResult, int version, const std::string& words) {
    setenv("MOCK_INIT_RESULT", std::to_string(initResult).c_str(), 1);
    setenv("MOCK_VERSION", std::to_string(version).c_str(), 1);
    expectOutcome(ADSM_MOCK_DRIVER, words);
  }

 private:
  static std::string outcome() {
    try {
      std::string absence;
      const auto opened = driver::Driver::openNvidia(absence);
      if (!opened) return "absent: " + absence;
      int count = 0, peers = 0;
      opened->check(opened->DeviceGetCount(&count), "count devices");
      opened->check(opened->DeviceCanAccessPeer(&peers, 0, 1), "ask about peers");
      return "devices: " + std::to_string(count) + ", peer access: " + std::to_string(peers);
    } catch (const Error& error) {
      return std::string("error: ") + error.what();
    }
  }
};

TEST_F(Loading, TakesTheVirtualGpusForADriver) {
  expectOutcome(target().library, "devices: 2, peer access: 1");
}

TEST_F(Loading, TakesAStubForNoDriver) {
  expectOfMock(CUDA_ERROR_STUB_LIBRARY, 13000, "absent: no NVIDIA driver");
}

TEST_F(Loading, TakesNoDeviceForNoGpu) {
  expectOfMock(CUDA_ERROR_NO_DEVICE, 13000, "absent: no GPU");
}

TEST_F(Loading, ReportsADriverThatFailsToStart) {
  expectOfMock(CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, 13000,
               "error: the NVIDIA driver is installed but cuInit fails with error 803");
}

TEST_F(Loading, ReportsADriverThatIsTooOld) {
  expectOfMock(CUDA_SUCCESS, 12040, "error: the NVIDIA driver supports CUDA 12.4");
}

TEST_F(Loading, ReportsAMissingCall) {
  expectOfMock(CUDA_SUCCESS, 13000, "error: the CUDA driver lacks cu");
}

TEST_F(Loading, ReportsADriverThatDoesNotLoad) {
  expectOutcome(ADSM_UNLOADABLE_DRIVER, "error: the NVIDIA driver does not load");
}

}  // namespace
}  // namespace adsm::test
