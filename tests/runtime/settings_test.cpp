#include "libadsm/runtime/settings.hpp"

#include <gtest/gtest.h>

#include <fstream>
#include <sstream>

#include "libadsm/driver/error.hpp"

namespace adsm::runtime {
namespace {

Settings parse(const std::string& name, const std::string& value) {
  std::vector<std::string> warnings;
  return parseSettings({{name, value}}, warnings);
}

TEST(Settings, SizesTakeAnyUsualSpelling) {
  for (const char* size : {"262144", "256K", "256k", "256KiB", "256 kb", " 256K\r\n"}) {
    EXPECT_EQ(parse("ADSM_BLOCK_SIZE", size).blockSize, 262144) << size;
  }
  for (const char* size :
       {"0", "-4K", "4097", "4X", "K", "2G", "1.5M", "18446744073709551616", "16777216T"}) {
    EXPECT_THROW(parse("ADSM_BLOCK_SIZE", size), Error) << size;
  }
}

TEST(Settings, DevicesAreAListOrACount) {
  EXPECT_EQ(parse("ADSM_DEVICES", "CUDA:2, 0,0").devices.ordinals, (std::vector{2, 0, 0}));
  EXPECT_EQ(parse("ADSM_DEVICES", "virtual:3").devices.ordinals, (std::vector{0, 1, 2}));
  for (const char* devices : {"virtual", "virtual:0", "virtual:17", "cuda:", "cuda:0,", "auto:1", "gpu"}) {
    EXPECT_THROW(parse("ADSM_DEVICES", devices), Error) << devices;
  }
}

TEST(Settings, TheManualListsEachWithItsFlagAndDefault) {
  std::stringstream manual;
  manual << std::ifstream(ADSM_SETTINGS_MANUAL).rdbuf();
  for (const Setting& setting : settingTable()) {
    std::stringstream row;
    row << "| `" << setting.variable << "` | `" << setting.flag << "` | ";
    if (!setting.defaultValue.empty()) row << "`" << setting.defaultValue << "` ";
    EXPECT_NE(manual.str().find(row.str() + "|"), std::string::npos) << row.str();
  }
}

}  // namespace
}  // namespace adsm::runtime
