// The calls that start and complete requests, and so open and close their buffers.
#include <atomic>
#include <map>
#include <mutex>
#include <span>

#include "libadsm/ga/mpi/held.hpp"

namespace adsm::ga::mpi {
namespace {

struct Kept {
  Held held;
  bool isPersistent;
};

// MPI may give one handle to all requests that were complete from the start.
using Table = std::multimap<MPI_Request, Kept>;

struct Requests {
  std::mutex mutex;
  Table table;
  std::atomic<long> count = 0;          // of those in the table, or taken from it for a call
  std::vector<Table::node_type> freed;  // by the program, while they were active
};
Requests& requests = *new Requests;

bool isComplete(MPI_Request request) {
  int complete = 0;
  PMPI_Request_get_status(request, &complete, MPI_STATUS_IGNORE);
  return complete != 0;
}

void reapFreed() {
  const std::lock_guard lock(requests.mutex);
  requests.count -= static_cast<long>(std::erase_if(requests.freed, [](const Table::node_type& node) {
    MPI_Request request = node.key();
    return isComplete(request) && PMPI_Request_free(&request) == MPI_SUCCESS;
  }));
}

// Takes the entries out first: once MPI has freed a handle, another thread may be given it.
template <typename Body>
void withEntries(const MPI_Request* handles, int count, const Body& body) {
  std::vector<std::pair<int, Table::node_type>> taken;
  if (const std::lock_guard lock(requests.mutex); handles != nullptr) {
    for (int index = 0; index < count; ++index) {
      if (Table::node_type node = requests.table.extract(handles[index]))
        taken.emplace_back(index, std::move(node));
    }
  }
  body(taken);
  for (auto& [index, node] : taken) {
    if (!node) continue;
    if (handles[index] == MPI_REQUEST_NULL) {
      --requests.count;
    } else {
      const std::lock_guard lock(requests.mutex);
      requests.table.insert(std::move(node));
    }
  }
}

template <typename Call>
int completing(const MPI_Request* handles, int count, const Call& call) {
  if (requests.count == 0) return call();
  int result = MPI_SUCCESS;
  withEntries(handles, count, [&](auto& taken) {
    result = call();
    for (auto& [index, node] : taken) {
      if (node.mapped().isPersistent && handles[index] != MPI_REQUEST_NULL && isComplete(handles[index]))
        node.mapped().held.close();
    }
  });
  reapFreed();
  return result;
}

template <typename Call>
int starting(const char* name, const MPI_Request* handles, int count, const Call& call) {
  if (requests.count == 0) return call();
  adsmError_t error = adsmSuccess;
  withEntries(handles, count, [&](auto& taken) {
    for (auto& [index, node] : taken) {
      if (error == adsmSuccess) error = node.mapped().held.open();
    }
  });
  return error == adsmSuccess ? call() : refuse(name, error, MPI_COMM_WORLD);
}

int freeRequest(MPI_Request* handle) {
  if (requests.count == 0) return PMPI_Request_free(handle);
  int result = MPI_SUCCESS;
  withEntries(handle, 1, [&](auto& taken) {
    if (taken.empty() || isComplete(*handle)) {
      result = PMPI_Request_free(handle);
      return;
    }
    const std::lock_guard lock(requests.mutex);
    requests.freed.push_back(std::move(taken.front().second));
    *handle = MPI_REQUEST_NULL;
  });
  reapFreed();
  return result;
}

}  // namespace

void keep(MPI_Request request, Held held, bool isPersistent) {
  if (held.empty()) return;
  reapFreed();
  const std::lock_guard lock(requests.mutex);
  ++requests.count;
  requests.table.emplace(request, Kept{std::move(held), isPersistent});
}

}  // namespace adsm::ga::mpi

using adsm::ga::mpi::completing;
using adsm::ga::mpi::starting;

#pragma GCC visibility push(default)

int MPI_Start(MPI_Request* request) {
  return starting(__func__, request, 1, [&] { return PMPI_Start(request); });
}

int MPI_Startall(int count, MPI_Request requests[]) {
  return starting(__func__, requests, count, [&] { return PMPI_Startall(count, requests); });
}

int MPI_Request_free(MPI_Request* request) {
  return adsm::ga::mpi::freeRequest(request);
}

int MPI_Wait(MPI_Request* request, MPI_Status* status) {
  return completing(request, 1, [&] { return PMPI_Wait(request, status); });
}

int MPI_Test(MPI_Request* request, int* flag, MPI_Status* status) {
  return completing(request, 1, [&] { return PMPI_Test(request, flag, status); });
}

int MPI_Waitall(int count, MPI_Request requests[], MPI_Status* statuses) {
  return completing(requests, count, [&] { return PMPI_Waitall(count, requests, statuses); });
}

int MPI_Testall(int count, MPI_Request requests[], int* flag, MPI_Status statuses[]) {
  return completing(requests, count, [&] { return PMPI_Testall(count, requests, flag, statuses); });
}

int MPI_Waitany(int count, MPI_Request requests[], int* index, MPI_Status* status) {
  return completing(requests, count, [&] { return PMPI_Waitany(count, requests, index, status); });
}

int MPI_Testany(int count, MPI_Request requests[], int* index, int* flag, MPI_Status* status) {
  return completing(requests, count, [&] { return PMPI_Testany(count, requests, index, flag, status); });
}

int MPI_Waitsome(int count, MPI_Request requests[], int* done, int indices[], MPI_Status statuses[]) {
  return completing(requests, count, [&] { return PMPI_Waitsome(count, requests, done, indices, statuses); });
}

int MPI_Testsome(int count, MPI_Request requests[], int* done, int indices[], MPI_Status statuses[]) {
  return completing(requests, count, [&] { return PMPI_Testsome(count, requests, done, indices, statuses); });
}

#pragma GCC visibility pop
