// Handing over to other programs, as a command-line tool does.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace adsm::os {

using Command = std::vector<std::string>;  // the program, then its arguments

struct Completion {
  bool succeeded = false;
  std::string output;  // on either stream
};

// The command gets no input, and none of the libraries that were preloaded into this process.
Completion runToCompletion(const Command& command);

// All that the command prints; nothing if it does not start or fails.
std::optional<std::string> outputOf(const Command& command);

// With this process's streams. Returns the exit status as a shell would. Throws std::system_error if it does
// not start.
int runInForeground(const Command& command);

// Becomes the command, so that its exit status and signals are this process's. Throws std::system_error.
[[noreturn]] void replaceProcess(const Command& command);

// Every executable file that this name could mean to a shell, best first.
std::vector<std::filesystem::path> findPrograms(const std::string& name);

}  // namespace adsm::os
