#pragma once

#include <sys/wait.h>

#include <algorithm>
#include <numeric>
#include <thread>
#include <vector>

#include "tests/api/support.hpp"
#include "tests/host/kernels.hpp"

#define ASSERT_OK(call) ASSERT_STREQ(adsmGetErrorString(call), "no error")

// A test whose body runs in a process of its own, on two virtual GPUs unless the settings say otherwise.
#define ADSM_TEST(Suite, Name, ...)                          \
  void run##Suite##Name();                                   \
  TEST(Suite, Name) {                                        \
    inProcess(withDevices({__VA_ARGS__}), run##Suite##Name); \
  }                                                          \
  void run##Suite##Name()

namespace adsm::test {

inline constexpr std::size_t wordsPerMebibyte = mebibyte / sizeof(Word);

inline Settings withDevices(std::initializer_list<Settings::value_type> given) {
  Settings settings = given;
  settings.emplace("DEVICES", "virtual:2");
  settings.emplace("VIRTUAL_CHECK", "1");
  return settings;
}

template <typename Value = Word>
Value* shared(std::size_t count = 1) {
  return allocate<Value>(count);
}

inline std::vector<Word> counting(std::size_t count, Word first) {
  std::vector<Word> words(count);
  std::iota(words.begin(), words.end(), first);
  return words;
}

// Words that count up from `first`, and that only a device holds.
inline Word* onDevice(std::size_t count, Word first) {
  Word* words = shared(count);
  std::iota(words, words + count, first - 1);
  EXPECT_OK(addToEach(words, count, 1));
  return words;
}

// How many words from the start count up from `first`.
inline std::size_t countingPrefix(const Word* words, std::size_t count, Word first) {
  std::size_t index = 0;
  while (index < count && words[index] == static_cast<Word>(first + index)) ++index;
  return index;
}

// For the statement of a death test.
inline void useVirtualGpus() {
  configure(withDevices({}));
}

// The exit status of a forked child that runs `body`, or 128 and its signal.
inline int inFork(const std::function<int()>& body) {
  const pid_t child = fork();
  if (child == 0) _exit(body());
  int status = 0;
  waitpid(child, &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

inline void onThreads(int count, const std::function<void(int)>& body) {
  std::vector<std::jthread> threads;
  threads.reserve(count);
  for (int index = 0; index < count; ++index) threads.emplace_back(body, index);
}

// Leaves every shared allocation to a device, with its content unchanged.
inline void takeEverythingFromTheHost() {
  static Node* const list = [] {
    Node* nodes = shared<Node>(2);
    nodes->next = nodes + 1;
    return nodes;
  }();
  EXPECT_OK(addAlong(list, 0));
}

}  // namespace adsm::test
