// The behaviour of the CUDA driver API that adsm relies on. Every test holds for any driver.
#include <filesystem>
#include <iostream>
#include <span>
#include <string_view>

#include "os/library.hpp"
#include "tests/conformance/support.hpp"

int main(int count, char** arguments) {
  testing::InitGoogleTest(&count, arguments);
  adsm::test::Target& target = adsm::test::target();
  const std::filesystem::path installed =
      adsm::os::fileHolding(kernelsFatBinary).parent_path() / "../lib/adsm/libadsm-vgpu.so";
  if (std::filesystem::exists(installed)) target.library = installed;
  try {
    for (const std::string_view argument : std::span(arguments + 1, count - 1)) {
      const std::string value(argument.substr(argument.find('=') + 1));
      if (argument == "--driver=virtual" || argument == "--driver=checking" ||
          argument == "--driver=nvidia") {
        target.nvidia = value == "nvidia";
        target.machine.checking = value == "checking" ? 1 : 0;
      } else if (argument.starts_with("--seed=")) {
        target.machine.seed = std::stoull(value);
      } else if (argument.starts_with("--library=")) {
        target.library = value;
      } else {
        std::cerr << "usage: conformance_test [--driver=virtual|checking|nvidia] [--seed=N] "
                     "[--library=VIRTUAL_GPUS.so]"
                     " [GoogleTest's flags]\n";
        return 2;
      }
    }
    if (!GTEST_FLAG_GET(list_tests)) adsm::test::cu();
  } catch (const std::exception& error) {
    std::cerr << "conformance_test: " << error.what() << '\n';
    return 2;
  }
  return RUN_ALL_TESTS();
}
