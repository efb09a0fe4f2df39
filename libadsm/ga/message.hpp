// What a rank sends to have its request served by the owner: batches of commands.
//
// MPI keeps the messages of one tag in order, and an owner serves a rank's commands in order, so each payload
// and each reply meets its own receive with no number to tell them apart.
#pragma once

#include <cstddef>

#include "libadsm/ga/shape.hpp"

namespace adsm::ga {

enum Tag : int { commandTag, payloadTag, replyTag };

inline constexpr long batchBytes = 63 << 10;  // within the eager limit of Open MPI's TCP

// Followed in its batch by the list, and then by the payload unless that travels apart.
struct Command {
  static constexpr int fence = -1;

  int array = fence;  // its place in the owner's table
  int listed = 0;
  bool payloadIsApart = false;
  bool wantsReply = false;  // the data if the action fills a buffer, and otherwise an empty message
  Action action;
  Shape shape;  // against a packed buffer. It is last, and its unused levels are not sent

  static constexpr long padded(long bytes) { return (bytes + 7) / 8 * 8; }
  long headerBytes() const {
    return static_cast<long>(sizeof(Command) - (mostDimensions - shape.depth) * sizeof(Shape::Level));
  }
  long dataBytes() const { return shape.bytes() * std::max(listed, 1); }
  long inlineBytes() const { return action.fillsBuffer() || payloadIsApart ? 0 : dataBytes(); }
  long bytesInBatch() const { return headerBytes() + listed * long{sizeof(long)} + padded(inlineBytes()); }
};

}  // namespace adsm::ga
