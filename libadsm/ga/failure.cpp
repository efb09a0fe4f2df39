#include "libadsm/ga/failure.hpp"

#include <mpi.h>

#include <array>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>

namespace adsm::ga {
namespace {

bool mpiIsRunning() {
  int started = 0, ended = 0;
  PMPI_Initialized(&started);
  PMPI_Finalized(&ended);
  return started != 0 && ended == 0;
}

}  // namespace

__thread const char* currentCall = "serving another rank";

void fail(const char* format, ...) {
  std::array<char, 1024> message{};
  va_list arguments;
  va_start(arguments, format);
  std::vsnprintf(message.data(), message.size(), format, arguments);
  va_end(arguments);
  int rank = 0;
  if (mpiIsRunning()) PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
  std::fflush(stdout);
  std::fprintf(stderr, "adsm-ga: rank %d: %s: %s\n", rank, currentCall, message.data());
  endJob(1);
}

void endJob(int status) {
  std::fflush(nullptr);
  if (mpiIsRunning()) PMPI_Abort(MPI_COMM_WORLD, status);
  std::_Exit(status);
}

}  // namespace adsm::ga
