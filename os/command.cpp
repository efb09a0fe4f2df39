#include "os/command.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdlib>
#include <sstream>
#include <system_error>

namespace adsm::os {
namespace {

std::vector<char*> argumentVector(const Command& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (const std::string& word : command) words.push_back(const_cast<char*>(word.c_str()));
  words.push_back(nullptr);
  return words;
}

std::vector<char*> environmentWithoutPreloads() {
  std::vector<char*> variables;
  for (char** variable = environ; variable != nullptr && *variable != nullptr; ++variable) {
    if (!std::string_view(*variable).starts_with("LD_PRELOAD=")) variables.push_back(*variable);
  }
  variables.push_back(nullptr);
  return variables;
}

std::string readToEnd(int descriptor) {
  std::string text;
  std::array<char, 4096> buffer{};
  while (true) {
    const ssize_t count = TEMP_FAILURE_RETRY(read(descriptor, buffer.data(), buffer.size()));
    if (count <= 0) return text;
    text.append(buffer.data(), count);
  }
}

}  // namespace

Completion runToCompletion(const Command& command) {
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::system_error(errno, std::generic_category(), "pipe");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  const std::vector<char*> words = argumentVector(command);
  const std::vector<char*> variables = environmentWithoutPreloads();
  pid_t child = 0;
  const bool started = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), variables.data()) == 0;
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  std::string output = readToEnd(ends[0]);
  close(ends[0]);

  int status = 0;
  if (started) TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  return {started && status == 0, std::move(output)};
}

std::optional<std::string> outputOf(const Command& command) {
  Completion completion = runToCompletion(command);
  if (!completion.succeeded) return std::nullopt;
  return std::move(completion.output);
}

int runInForeground(const Command& command) {
  const std::vector<char*> words = argumentVector(command);
  pid_t child = 0;
  if (const int failure = posix_spawnp(&child, words[0], nullptr, nullptr, words.data(), environ);
      failure != 0)
    throw std::system_error(failure, std::generic_category(), "cannot run " + command[0]);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
  constexpr int signalled = 128;
  return WIFSIGNALED(status) ? signalled + WTERMSIG(status) : WEXITSTATUS(status);
}

void replaceProcess(const Command& command) {
  const std::vector<char*> words = argumentVector(command);
  execvp(words[0], words.data());
  const int failure = errno;
  throw std::system_error(failure, std::generic_category(), "cannot run " + command[0]);
}

std::vector<std::filesystem::path> findPrograms(const std::string& name) {
  std::vector<std::filesystem::path> found;
  const auto consider = [&](const std::filesystem::path& file) {
    std::error_code ignored;
    if (is_regular_file(file, ignored) && access(file.c_str(), X_OK) == 0) found.push_back(file);
  };
  if (name.find('/') != std::string::npos) {
    consider(name);
    return found;
  }
  const char* path = std::getenv("PATH");
  std::istringstream folders(path != nullptr ? path : "/bin:/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    consider(std::filesystem::path(folder.empty() ? "." : folder) / name);
  }
  return found;
}

}  // namespace adsm::os
