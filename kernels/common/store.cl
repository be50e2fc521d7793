// For descriptors that are made in the order of the list, and put in a result's order afterwards.

KERNEL(GROUP_SIZE)
void key_in_order(uint first, uint count, __global ulong* restrict keys) {
  if (get_global_id(0) < count) keys[get_global_id(0)] = first + get_global_id(0);
}

// A work-item for each of the `vectors` of each row.
KERNEL(GROUP_SIZE)
void fetch_descriptors(__global const uint4* restrict stored, __global const ulong* restrict keys,
                       uint count, uint vectors, __global uint4* restrict descriptors) {
  const uint i = get_global_id(0), row = i / vectors;
  if (row < count) descriptors[i] = stored[(size_t)index_of(keys[row]) * vectors + i % vectors];
}
