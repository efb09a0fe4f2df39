// Each use of the cache is a process of its own, since a process keeps what it has loaded.
#include "libadsm/vgpu/engine/code_cache.hpp"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "os/private_folder.hpp"

namespace adsm::vgpu {
namespace {

namespace fs = std::filesystem;

constexpr int threw = 100;

class CodeCache : public testing::Test {
 protected:
  // The process's exit status is what the compiled function returns.
  pid_t start(int answer, const std::string& expectedError = "") {
    const pid_t child = fork();
    if (child != 0) return child;
    for (const auto& [name, value] : variables) setenv(name.c_str(), value.c_str(), 1);
    try {
      const std::string source =
          "int answer(void) { return " + (answer < 0 ? "oops" : std::to_string(answer)) + "; }";
      _exit(loadCompiled(source, Optimisation::quickToCompile).find<int (*)()>("answer")());
    } catch (const std::runtime_error& error) {
      _exit(std::string(error.what()).find(expectedError) != std::string::npos ? threw : threw + 1);
    }
  }

  static int finish(pid_t child) {
    int status = 0;
    waitpid(child, &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
  }

  int run(int answer, const std::string& expectedError = "") { return finish(start(answer, expectedError)); }

  static std::vector<fs::path> filesIn(const fs::path& folder) {
    return {fs::directory_iterator(folder), {}};
  }

  const os::ScratchFolder scratch{fs::temp_directory_path()};
  const fs::path root = scratch.path();
  const fs::path cache = root / "a cache; $HOME" / "adsm";
  const fs::path fallback = root / ("adsm-" + std::to_string(os::userId()));
  std::map<std::string, std::string> variables{
      {"XDG_CACHE_HOME", cache.parent_path()}, {"HOME", ""}, {"TMPDIR", root}};
};

TEST_F(CodeCache, ASecondRunNeedsNoCompiler) {
  EXPECT_EQ(run(7), 7);
  variables["PATH"] = root;
  EXPECT_EQ(run(7), 7);
  EXPECT_EQ(run(8, "need a C compiler"), threw);
}

TEST_F(CodeCache, OnlyItsOwnerCanEnterIt) {
  fs::create_directories(cache);
  fs::permissions(cache, fs::perms::owner_all | fs::perms::others_read | fs::perms::others_exec);
  EXPECT_EQ(run(7), 7);
  EXPECT_EQ(fs::status(cache).permissions(), fs::perms::owner_all);
  EXPECT_EQ(filesIn(cache).size(), 1);
}

TEST_F(CodeCache, AFolderThatOthersCanWriteToIsNotUsed) {
  fs::create_directories(cache);
  fs::permissions(cache, fs::perms::all);
  EXPECT_EQ(run(7), 7);
  EXPECT_TRUE(fs::is_empty(cache));
  EXPECT_EQ(filesIn(fallback).size(), 1);
}

TEST_F(CodeCache, IsInTheHomeFolderByDefault) {
  variables["XDG_CACHE_HOME"] = "";
  variables["HOME"] = root;
  EXPECT_EQ(run(7), 7);
  EXPECT_EQ(filesIn(root / ".cache/adsm").size(), 1);
}

TEST_F(CodeCache, WorksWithoutAUsableHome) {
  std::ofstream(root / "file") << "not a folder";
  variables["XDG_CACHE_HOME"] = "relative";
  variables["HOME"] = root / "file";
  EXPECT_EQ(run(7), 7);
  EXPECT_EQ(fs::status(fallback).permissions(), fs::perms::owner_all);
  EXPECT_EQ(filesIn(fallback).size(), 1);
}

TEST_F(CodeCache, AnEntryThatWasCutOffIsCompiledAgain) {
  ASSERT_EQ(run(7), 7);
  const fs::path entry = filesIn(cache).at(0);
  const std::uintmax_t size = fs::file_size(entry);
  for (const std::uintmax_t length : {std::uintmax_t{0}, size / 4, size - 1}) {
    fs::resize_file(entry, length);
    EXPECT_EQ(run(7), 7);
    EXPECT_EQ(fs::file_size(entry), size);
  }
}

TEST_F(CodeCache, AnEntryUnderAnothersNameIsNotUsed) {
  ASSERT_EQ(run(7), 7);
  const fs::path seven = filesIn(cache).at(0);
  fs::remove(seven);
  ASSERT_EQ(run(8), 8);
  fs::rename(filesIn(cache).at(0), seven);
  EXPECT_EQ(run(7), 7);
}

TEST_F(CodeCache, ProcessesMayFillItAtOnce) {
  std::vector<pid_t> children(6);
  for (int i = 0; i < 6; ++i) children[i] = start(i % 2);
  for (int i = 0; i < 6; ++i) EXPECT_EQ(finish(children[i]), i % 2);
  EXPECT_EQ(filesIn(cache).size(), 2);
}

TEST_F(CodeCache, DropsItsOldestEntriesWhenFullAndWhatKilledProcessesLeft) {
  ASSERT_EQ(run(7), 7);
  const auto age = [&](const char* name, int days) {
    fs::last_write_time(cache / name, fs::file_time_type::clock::now() - std::chrono::days(days));
  };
  for (const auto& [name, days] : {std::pair{"older.so", 3}, {"newer.so", 2}}) {
    std::ofstream(cache / name) << "sparse";
    fs::resize_file(cache / name, 200 << 20);
    age(name, days);
  }
  fs::create_directories(cache / "adsm-in-use");
  fs::create_directories(cache / "adsm-left/part");
  age("adsm-left", 2);
  EXPECT_EQ(run(8), 8);
  EXPECT_FALSE(fs::exists(cache / "older.so"));
  EXPECT_FALSE(fs::exists(cache / "adsm-left"));
  EXPECT_EQ(filesIn(cache).size(), 4);
}

TEST_F(CodeCache, AFailureQuotesTheCompilerAndLeavesNothing) {
  EXPECT_EQ(run(-1, "oops"), threw);
  EXPECT_TRUE(fs::is_empty(cache));
}

}  // namespace
}  // namespace adsm::vgpu
