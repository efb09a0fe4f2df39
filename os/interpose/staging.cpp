#include "os/interpose/staging.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <new>
#include <span>
#include <utility>

#include "os/sparse_memory.hpp"

namespace adsm::os {
namespace {

constexpr std::size_t directAlignment = 4096;
constexpr std::size_t mostTransferred = INT_MAX;  // Linux moves no more in one call
constexpr std::size_t filledAnywhere = SIZE_MAX;

// Blocks of the common size are kept for the next call. malloc would not be safe in a signal handler.
constexpr std::size_t commonBlockBytes = (4 << 20) + 2 * directAlignment;
std::array<std::atomic<void*>, 8> spareBlocks;

void* takeBlock(std::size_t bytes) {
  if (bytes == commonBlockBytes) {
    for (std::atomic<void*>& spare : spareBlocks) {
      if (void* block = spare.exchange(nullptr)) return block;
    }
  }
  return mapSparse(bytes);
}

void returnBlock(void* block, std::size_t bytes) {
  if (bytes == commonBlockBytes) {
    for (std::atomic<void*>& spare : spareBlocks) {
      if (void* none = nullptr; spare.compare_exchange_strong(none, block)) return;
    }
  }
  unmapSparse(static_cast<std::byte*>(block), bytes);
}

bool anyGuarded(const iovec* pieces, std::size_t count) {
  // The kernel refuses bad arguments itself.
  if (guardedMemory.load() == nullptr || pieces == nullptr || count > IOV_MAX) return false;
  return isGuarded(pieces) ||
         std::any_of(pieces, pieces + count, [](const iovec& piece) { return isGuarded(piece.iov_base); });
}

bool anyGuarded(const msghdr* message) {
  return guardedMemory.load() != nullptr && message != nullptr &&
         (isGuarded(message) || isGuarded(message->msg_name) || isGuarded(message->msg_control) ||
          anyGuarded(message->msg_iov, message->msg_iovlen));
}

}  // namespace

std::atomic<const GuardedMemory*> guardedMemory = nullptr;

void setGuardedMemory(const GuardedMemory* memory) {
  guardedMemory = memory;
}

bool mayBeGuarded(const void* pointer, std::size_t bytes) {
  const GuardedMemory* memory = guardedMemory.load(std::memory_order_acquire);
  const auto address = reinterpret_cast<std::uintptr_t>(pointer);
  return memory != nullptr && address < memory->end &&
         bytes > memory->begin - std::min(address, memory->begin);
}

struct Staging::Block {
  Block* next;
  std::size_t bytes, used;
};

struct Staging::Return {
  Return* next;
  void* to;
  const void* from;
  std::size_t bytes;
  std::size_t offset;  // among its message's bytes; or `filledAnywhere`
  std::int64_t message;
};

void* Staging::scratch(std::size_t bytes, const void* like) {
  const std::size_t unit = like != nullptr ? directAlignment : alignof(std::max_align_t);
  const auto place = [&](std::size_t used) {
    return used + (reinterpret_cast<std::uintptr_t>(like) - used) % unit;
  };
  if (bytes > PTRDIFF_MAX) return nullptr;
  if (blocks_ == nullptr || place(blocks_->used) + bytes > blocks_->bytes) {
    const std::size_t size = std::max(commonBlockBytes, place(sizeof(Block)) + bytes);
    void* block = takeBlock(size);
    if (block == nullptr) return nullptr;
    blocks_ = new (block) Block{blocks_, size, sizeof(Block)};
  }
  const std::size_t offset = place(blocks_->used);
  blocks_->used = offset + bytes;
  return reinterpret_cast<std::byte*>(blocks_) + offset;
}

void Staging::release() {
  while (Block* block = blocks_) {
    blocks_ = block->next;
    returnBlock(block, block->bytes);
  }
}

const void* Staging::copyOf(const void* from, std::size_t bytes) {
  if (const void* view = bytes >= bulkBytes ? guardedMemory.load()->view(from, bytes) : nullptr) return view;
  void* copy = scratch(bytes, from);
  return copy != nullptr ? std::memcpy(copy, from, bytes) : from;
}

const char* Staging::in(const char* text) {
  return isGuarded(text) ? static_cast<const char*>(copyOf(text, std::strlen(text) + 1)) : text;
}

void* Staging::receiver(void* to, std::size_t bytes, std::size_t offset) {
  bytes = std::min(bytes, mostTransferred);
  void* record = scratch(sizeof(Return));
  void* stand = record != nullptr ? scratch(bytes, to) : nullptr;
  if (stand == nullptr) return to;
  if (prefilled_ || offset == filledAnywhere) std::memcpy(stand, to, bytes);
  returns_ = new (record) Return{returns_, to, stand, bytes, offset, message_};
  return stand;
}

void* Staging::changeable(void* value, std::size_t bytes) {
  return isGuarded(value) ? receiver(value, bytes, filledAnywhere) : value;
}

void Staging::giveBack(void* to, const void* from, std::size_t bytes) {
  void* record = scratch(sizeof(Return));
  if (record != nullptr) returns_ = new (record) Return{returns_, to, from, bytes, filledAnywhere, message_};
}

const iovec* Staging::vectors(const iovec* pieces, std::size_t count, bool filled) {
  auto* copies = static_cast<iovec*>(anyGuarded(pieces, count) ? scratch(count * sizeof *pieces) : nullptr);
  if (copies == nullptr) return pieces;
  std::size_t offset = 0;
  for (std::size_t index = 0; index < count; ++index) {
    auto& [base, bytes] = copies[index] = pieces[index];
    if (isGuarded(base))
      base = filled ? receiver(base, bytes, offset) : const_cast<void*>(copyOf(base, bytes));
    offset += bytes;
  }
  return copies;
}

// `filled` is the program's own header, if the message is to be received.
void Staging::stageMessage(msghdr& copy, msghdr* filled) {
  copy.msg_iov = const_cast<iovec*>(vectors(copy.msg_iov, copy.msg_iovlen, filled != nullptr));
  const auto stage = [&](void* part, std::size_t bytes) {
    return filled != nullptr ? changeable(part, bytes) : const_cast<void*>(in(part, bytes));
  };
  copy.msg_name = stage(copy.msg_name, copy.msg_namelen);
  copy.msg_control = stage(copy.msg_control, copy.msg_controllen);
  if (filled == nullptr) return;
  giveBack(&filled->msg_namelen, &copy.msg_namelen, sizeof copy.msg_namelen);
  giveBack(&filled->msg_controllen, &copy.msg_controllen, sizeof copy.msg_controllen);
  giveBack(&filled->msg_flags, &copy.msg_flags, sizeof copy.msg_flags);
}

const msghdr* Staging::in(const msghdr* message) {
  void* copy = anyGuarded(message) ? scratch(sizeof *message) : nullptr;
  if (copy == nullptr) return message;
  stageMessage(*new (copy) msghdr(*message), nullptr);
  return static_cast<msghdr*>(copy);
}

msghdr* Staging::out(msghdr* message) {
  void* copy = anyGuarded(message) ? scratch(sizeof *message) : nullptr;
  if (copy == nullptr) return message;
  stageMessage(*new (copy) msghdr(*message), message);
  return static_cast<msghdr*>(copy);
}

mmsghdr* Staging::batch(mmsghdr* messages, unsigned count, bool filled) {
  const std::span all(messages, messages != nullptr ? std::min<unsigned>(count, IOV_MAX) : 0);
  const bool guarded = std::ranges::any_of(all, [](const mmsghdr& one) { return anyGuarded(&one.msg_hdr); });
  auto* copies = static_cast<mmsghdr*>(guarded ? scratch(all.size_bytes()) : nullptr);
  if (copies == nullptr) return messages;
  batch_ = copies;
  for (mmsghdr& original : all) {
    mmsghdr& copy = copies[message_] = original;
    stageMessage(copy.msg_hdr, filled ? &original.msg_hdr : nullptr);
    giveBack(&original.msg_len, &copy.msg_len, sizeof copy.msg_len);
    ++message_;
  }
  message_ = 0;
  return copies;
}

void Staging::deliver(std::int64_t result) {
  if (result < 0) return;
  // Buffers may overlap, and then the kernel's later write wins.
  Return* first = nullptr;
  while (Return* next = returns_) returns_ = std::exchange(next->next, std::exchange(first, next));

  for (const Return* part = first; part != nullptr; part = part->next) {
    if (batch_ != nullptr && part->message >= result) continue;
    const std::size_t total = batch_ != nullptr ? batch_[part->message].msg_len : result;
    const std::size_t bytes = part->offset == filledAnywhere
                                  ? part->bytes
                                  : std::min(part->bytes, total - std::min(total, part->offset));
    std::memcpy(part->to, part->from, bytes);
  }
}

}  // namespace adsm::os
