// Running programs that may crash, hang, or leave others behind.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace adsm::os {

struct Job {
  std::function<int()> body;  // runs in a forked child, and gives its exit status
  double timeoutSeconds = 0;  // 0: none
  bool readsInput =
      false;  // every such job gets this process's input from its start, unless it is a terminal
  std::function<void(std::string_view)> onOutput;
  std::function<void(std::string_view)> onErrors;
  std::function<void()> onTick;       // a few times a second
  std::function<bool()> hasAdvanced;  // since the last call; if so, the timeout starts anew
};

struct Outcome {
  enum class Kind : std::uint8_t { exited, signalled, timedOut, interrupted };
  Kind kind = Kind::exited;
  int code = 0;  // the exit status, or the signal
  double seconds = 0;
  std::string errors;  // the end of what it wrote to stderr

  bool succeeded() const { return kind == Kind::exited && code == 0; }
  std::string describe() const;  // "exit status 3"
};

// For a process with one thread. While one exists, SIGINT and its like end the current job, and not this
// process. No process of a job outlives it, even one that has left its group.
class Supervisor {
 public:
  Supervisor();
  ~Supervisor();

  Outcome run(const Job& job);
  int interruption();  // the signal that has asked this process to end, or 0

 private:
  struct State;
  std::unique_ptr<State> state_;
};

void forbidCoreDumps();  // of this process, and those that it starts

// The columns of the terminal that stderr is; 0 if it is none.
int errorTerminalWidth();

}  // namespace adsm::os
