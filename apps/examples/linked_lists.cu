// Pointers stored in shared memory mean the same to both sides. The CPU builds linked lists node by node, a
// kernel sums and reverses each, and the CPU follows the links that the kernel wrote.
#include "example.hpp"

struct Node {
  Node* next;
  int value;
};

struct List {
  Node* head;
  long long sum;
};

__global__ void sumAndReverse(List* lists, int count) {
  const int index = blockIdx.x * blockDim.x + threadIdx.x;
  if (index >= count) return;
  List reversed{};
  for (Node* node = lists[index].head; node != nullptr;) {
    Node* rest = node->next;
    node->next = reversed.head;
    reversed = {node, reversed.sum + node->value};
    node = rest;
  }
  lists[index] = reversed;
}

// Pushing 1 to `length` leaves them in falling order.
Node* makeList(int length) {
  Node* head = nullptr;
  for (int value = 1; value <= length; ++value) {
    auto* node = static_cast<Node*>(adsmMalloc(sizeof(Node)));
    if (node == nullptr) check(adsmErrorOutOfMemory);
    *node = {head, value};
    head = node;
  }
  return head;
}

// Frees the list, and says whether it held 1 to `length` in rising order.
bool consumeList(Node* node, int length) {
  int value = 0;
  while (node != nullptr && node->value == value + 1) {
    ++value;
    Node* rest = node->next;
    check(adsmFree(node));
    node = rest;
  }
  return node == nullptr && value == length;
}

int main(int argc, char** argv) {
  Arguments arguments(argc, argv, "linked_lists [LISTS [LONGEST]]");
  int count = arguments.number(1001, 1, 10'000'000);
  const int longest = arguments.number(40, 0, 10'000'000);
  std::printf("%d linked lists of up to %d nodes\n", count, longest);
  const auto lengthOf = [&](int index) { return longest - index % (longest + 1); };

  auto* lists = allocate<List>(count);
  for (int index = 0; index < count; ++index) lists[index].head = makeList(lengthOf(index));

  void* parameters[] = {&lists, &count};
  check(adsmLaunch(reinterpret_cast<const void*>(sumAndReverse), {blocksFor(count, 64), 1, 1}, {64, 1, 1},
                   parameters, 0, nullptr));
  check(adsmSync());

  std::size_t wrong = 0;
  for (int index = 0; index < count; ++index) {
    const int length = lengthOf(index);
    wrong += !consumeList(lists[index].head, length) || lists[index].sum != length * (length + 1LL) / 2;
  }
  check(adsmFree(lists));
  return report(wrong, count);
}
