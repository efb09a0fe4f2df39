// MPI reads and writes buffers where no fault can be served: in system calls, from other processes and from
// network cards. So the shared memory in a buffer is held open for as long as MPI may use it.
#pragma once

#include <adsm/adsm.h>
#include <mpi.h>

#include <vector>

namespace adsm::ga::mpi {

class Held {
 public:
  Held() = default;
  Held(Held&& other) noexcept { *this = std::move(other); }
  Held& operator=(Held&& other) noexcept {
    pieces_.swap(other.pieces_);
    std::swap(opened_, other.opened_);
    return *this;
  }
  ~Held() { close(); }

  // These only note what is shared. MPI_IN_PLACE and bad arguments are left to MPI.
  Held& reads(const void* buffer, long count, MPI_Datatype type) {
    return add(buffer, 0, count, type, adsmAccessRead);
  }
  Held& writes(const void* buffer, long count, MPI_Datatype type) {
    return add(buffer, 0, count, type, adsmAccessReadWrite);
  }
  Held& add(const void* buffer, MPI_Aint offset, long count, MPI_Datatype type, adsmAccess_t access);
  // For the `v` forms of collectives.
  Held& add(const void* buffer, int parts, const int* counts, const int* displacements, MPI_Datatype type,
            adsmAccess_t access);

  bool empty() const { return pieces_.empty(); }
  adsmError_t open();  // all or nothing
  void close();

 private:
  struct Piece {
    MPI_Aint begin, end;
    adsmAccess_t access;
  };
  void cover(MPI_Aint origin, long count, MPI_Datatype type, adsmAccess_t access);
  bool coverParts(MPI_Aint origin, MPI_Datatype type, adsmAccess_t access);

  std::vector<Piece> pieces_;
  std::vector<const void*> opened_;
};

// Tells of a buffer that could not be opened, as MPI does of its own errors.
int refuse(const char* call, adsmError_t error, MPI_Comm communicator);

// The buffers stay open until a call finds the request complete. A persistent one opens them at each start.
void keep(MPI_Request request, Held held, bool isPersistent);

template <typename Call>
int during(const char* name, MPI_Comm communicator, Held& held, const Call& call,
           const MPI_Request* request = nullptr) {
  if (held.empty()) return call();
  if (const adsmError_t error = held.open(); error != adsmSuccess) return refuse(name, error, communicator);
  const int result = call();
  if (request != nullptr && result == MPI_SUCCESS) keep(*request, std::move(held), false);
  return result;
}

}  // namespace adsm::ga::mpi
