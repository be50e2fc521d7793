// From a list of keypoints to rows in their final order, for every algorithm alike.

INLINE float size_scale(Frame frame) { return 0.5f * (frame.scale_x + frame.scale_y); }

// Ascending keys are descending merits, of either sign.
INLINE ulong key_of(ListedKeypoint k, uint index, int order) {
  const float merit = order == kBySize                ? k.size
                      : order == kByResponseTimesSize ? k.response * k.size
                                                      : k.response;
  const uint bits = merit == 0 ? 0 : as_uint(merit);
  const uint weakness = bits >> 31 ? bits : bits ^ 0x7FFFFFFFu;
  const ulong group = order == kByGroupAndResponse ? k.octave : 0;
  const ulong priority = order == kByIndex ? index : weakness;
  return group << kKeyGroupShift | priority << kKeyIndexBits | index;
}

// Lists the caller's keypoints, a work-item each, under their own indices. `supplied` is `count`
// rows of five floats, then the int columns that were given.
KERNEL(GROUP_SIZE)
void adopt_keypoints(LIST_PARAMETERS, __global const float* restrict supplied, uint count,
                     int has_octaves, int has_class_ids, __global const uchar* mask, Frame frame) {
  const size_t i = get_global_id(0);
  if (i == 0) counts->keypoints = count;
  if (i >= count) return;
  __global const float* row = supplied + 5 * i;
  __global const int* columns = (__global const int*)(supplied + 5 * (size_t)count);
  const ListedKeypoint k = {
      .x = rescale(row[0], 1.0f / frame.scale_x),
      .y = rescale(row[1], 1.0f / frame.scale_y),
      .size = row[2] > 0 && mask_at(mask, frame, row[0], row[1]) ? row[2] / size_scale(frame) : 0,
      .angle_deg = row[3],
      .response = row[4],
      .octave = has_octaves ? columns[i] : 0,
      .class_id = has_class_ids ? columns[has_octaves * count + i] : -1,
  };
  keypoints[i] = k;
}

KERNEL(1)
void start_band(__global ListCounts* SLICED(counts)) {
  OWN_SLICE(counts);
  counts->past_candidates = counts->candidates;
  counts->past_refined = counts->refined;
}

// Whether an equal keypoint takes this one's place. Indices differ from run to run, so they decide
// only between keypoints that are alike in everything.
INLINE bool is_duplicate(LIST_PARAMETERS, uint index, ListedKeypoint k) {
  for (uint link = *chain_of(counts, capacity, k); link != 0; link = keypoints[link - 1].link) {
    const ListedKeypoint other = keypoints[link - 1];
    if (other.x != k.x || other.y != k.y || other.size != k.size ||
        other.angle_deg != k.angle_deg) {
      continue;
    }
    if (other.response != k.response ? other.response > k.response
        : other.octave != k.octave   ? other.octave < k.octave
                                     : link - 1 < index) {
      return true;
    }
  }
  return false;
}

INLINE bool is_unmasked(__global const uchar* mask, Frame frame, ListedKeypoint k) {
  return mask_at(mask, frame, rescale(k.x, frame.scale_x), rescale(k.y, frame.scale_y));
}

// Whether a keypoint that may be returned takes this one's pixel: the stronger, and of equals the
// one with the lesser angle, as in LightGlue's filter.
INLINE bool loses_pixel(LIST_PARAMETERS, __global const uchar* mask, Frame frame,
                        ListedKeypoint k) {
  const int2 pixel = pixel_of(k);
  for (uint link = *chain_of(counts, capacity, k); link != 0; link = keypoints[link - 1].link) {
    const ListedKeypoint other = keypoints[link - 1];
    if (other.size == 0 || any(pixel_of(other) != pixel) || !is_unmasked(mask, frame, other)) {
      continue;
    }
    if (other.response != k.response     ? other.response > k.response
        : other.angle_deg != k.angle_deg ? other.angle_deg < k.angle_deg
        : other.y != k.y                 ? other.y < k.y
        : other.x != k.x                 ? other.x < k.x
                                         : other.size < k.size) {
      return true;
    }
  }
  return false;
}

// Makes a sort key for each keypoint that is not left out, masked or one too many at its place.
KERNEL(GROUP_SIZE)
void admit_keypoints(__constant ImageRow* SLICED(own), SLICED_LIST_PARAMETERS,
                     __global const uchar* SLICED(mask), int detected, int one_per_pixel, int order,
                     __global ulong* restrict SLICED(keys)) {
  OWN_TABLE(own), OWN_LIST(), OWN_SLICE(mask), OWN_SLICE(keys);
  const Frame frame = own->frame;
  FOR_GRID(i, min(counts->keypoints, capacity)) {
    const ListedKeypoint k = keypoints[i];
    if (k.size == 0) continue;
    if (detected && (!is_unmasked(mask, frame, k) || is_duplicate(LIST_ARGUMENTS, i, k) ||
                     (one_per_pixel && loses_pixel(LIST_ARGUMENTS, mask, frame, k)))) {
      continue;
    }
    keys[atomic_inc(&counts->admitted)] = key_of(k, i, order);
    if (order == kByGroupAndResponse) atomic_inc(&counts->admitted_by_group[k.octave]);
  }
}

// The total order. Between equal priorities, detected keypoints go by response, y, x, size and
// angle, and supplied ones (for which `keypoints` is null) by index.
INLINE bool precedes(ulong a, ulong b, __global const ListedKeypoint* keypoints) {
  if ((a ^ b) >> kKeyIndexBits || a == b || !keypoints) return a < b;
  __global const ListedKeypoint *p = keypoints + index_of(a), *q = keypoints + index_of(b);
  if (p->response != q->response) return p->response > q->response;
  if (p->y != q->y) return p->y < q->y;
  if (p->x != q->x) return p->x < q->x;
  if (p->size != q->size) return p->size < q->size;
  return p->angle_deg < q->angle_deg;
}

// The keys that a team places at once. In a short list several work-items share a key.
#define FEWEST_KEYS 32
#define MOST_KEYS (TEAM_SIZE > FEWEST_KEYS ? TEAM_SIZE : FEWEST_KEYS)
// What a work-item does side by side, so that the loads overlap.
#define COMPARISONS 16
#define SEARCHES SORT_FAN_IN

// False where `precedes` is just `<`, which is nearly always.
INLINE bool may_tie(ulong a, ulong b) { return (a >> 32 == b >> 32) & ((uint)a != (uint)b); }

// How many of the COMPARISONS keys from `first` precede a key, as far as `end`.
INLINE uint count_in_keys(__global const ulong* keys, uint first, uint end, ulong key,
                          __global const ListedKeypoint* keypoints) {
  uint count = 0, undecided = 0;
  if (first + COMPARISONS > end) {
    undecided = (1 << (end - first)) - 1;
  } else {
#pragma unroll
    for (int i = 0; i < COMPARISONS; ++i) {
      const ulong other = (keys + first)[i];
      if (other >> 32 < key >> 32) ++count;
      if (other >> 32 == key >> 32) undecided |= 1 << i;
    }
  }
  for (; undecided != 0; undecided &= undecided - 1) {
    count += precedes(keys[first + lowest_bit(undecided)], key, keypoints);
  }
  return count;
}

// The same for the SEARCHES sorted runs from `first`.
INLINE uint count_in_runs(__global const ulong* keys, uint first, uint end, uint run, ulong key,
                          __global const ListedKeypoint* keypoints) {
  uint places[SEARCHES], count = 0;
#pragma unroll
  for (int i = 0; i < SEARCHES; ++i) places[i] = min(first + i * run, end), count -= places[i];
  // The last round repeats the step of 1, since a whole run may be ahead.
  for (uint span = run; span > 0; span /= 2) {
    const uint step = max(span / 2, 1u);
    ulong others[SEARCHES];
    bool tied = false;
#pragma unroll
    for (int i = 0; i < SEARCHES; ++i) {
      others[i] = keys[min(places[i] + step - 1, end - 1)];
      tied |= may_tie(others[i], key);
    }
    if (tied) {
#pragma unroll
      for (int i = 0; i < SEARCHES; ++i)
        places[i] += precedes(others[i], key, keypoints) ? step : 0;
    } else {
#pragma unroll
      for (int i = 0; i < SEARCHES; ++i) places[i] += others[i] < key ? step : 0;
    }
  }
#pragma unroll
  for (int i = 0; i < SEARCHES; ++i) count += min(places[i], end);
  return count;
}

// The length of the sorted runs after this many passes, or one that no list reaches.
INLINE uint run_after(int passes, uint count) {
  if (passes == 0) return 1;
  if (count <= SHORT_SORT_KEYS) return passes == 1 ? SHORT_SORT_RUN : SHORT_SORT_KEYS;
  return min((ulong)SORT_RUN << (passes - 1) * popcount(SORT_FAN_IN - 1), 1ul << kKeyIndexBits);
}

// A pass of the sort, which merges sorted runs into longer ones. Each key counts those that precede
// it, by a binary search in each run, and goes there. That is more work than a classic merge, but
// it takes few launches, and the same time however many responses are equal. With `counts` it sorts
// the admitted keys, and `count` is the list's capacity.
KERNEL(TEAM_SIZE)
void merge_runs(__global const ulong* restrict SLICED(keys),
                __global const ListCounts* SLICED(counts), uint count, int pass,
                __global const ListedKeypoint* SLICED(keypoints),
                __global ulong* restrict SLICED(merged)) {
  OWN_SLICE(keys), OWN_SLICE(counts), OWN_SLICE(keypoints), OWN_SLICE(merged);
  TEAM_MEMORY uint ranks[MOST_KEYS];
  // A list that overflowed will be filled again.
  if (counts) count = max(counts->candidates, counts->keypoints) > count ? 0 : counts->admitted;
  const uint run = run_after(pass, count), merged_mask = run_after(pass + 1, count) - 1;
  const uint at_once = pass == 0 ? COMPARISONS : SEARCHES * run;
  const uint team_keys = count <= SHORT_SORT_KEYS ? FEWEST_KEYS : MOST_KEYS;
  const uint slices = count <= SHORT_SORT_KEYS ? MOST_KEYS / FEWEST_KEYS : 1;

  for (uint own = get_group_id(0) * team_keys; own < count; own += get_num_groups(0) * team_keys) {
    const int own_count = min(count - own, team_keys);
    FOR_TEAM(i, own_count, TEAM_SIZE) ranks[i] = (own + i) & ~merged_mask;
    TEAM_BARRIER();
    FOR_TEAM(task, MOST_KEYS, TEAM_SIZE) {
      const int i = task & (team_keys - 1), slice = (task - i) / FEWEST_KEYS;
      if (i >= own_count) continue;
      const ulong key = keys[own + i];
      const uint end = min((own + i) | merged_mask, count - 1) + 1;
      uint rank = 0;
      for (ulong first = ((own + i) & ~merged_mask) + (ulong)slice * at_once; first < end;
           first += (ulong)slices * at_once) {
        rank += pass == 0 ? count_in_keys(keys, first, end, key, keypoints)
                          : count_in_runs(keys, first, end, run, key, keypoints);
      }
      team_add(ranks + i, rank);
    }
    TEAM_BARRIER();
    FOR_TEAM(i, own_count, TEAM_SIZE) merged[ranks[i]] = keys[own + i];
  }
}

// Merges the groups' shares of the sorted keys by response alone. As above, each key counts those
// that precede it, with a work-item for each share.
KERNEL(TEAM_SIZE)
void merge_shares(__global const ulong* restrict keys, GroupShares shares,
                  __global const ListedKeypoint* keypoints, __global ulong* restrict merged) {
  TEAM_MEMORY ulong own[kMergedKeys];
  TEAM_MEMORY uint ranks[kMergedKeys];
  const ulong ungrouped = (1ul << kKeyGroupShift) - 1;
  const uint first_row = get_group_id(0) * kMergedKeys;
  const int count = min(shares.rows[kMaxGroups] - first_row, (uint)kMergedKeys);
  FOR_TEAM(i, count, TEAM_SIZE) {
    int group = 0;
    while (first_row + i >= shares.rows[group + 1]) ++group;
    own[i] = keys[shares.first[group] + first_row + i - shares.rows[group]] & ungrouped;
    ranks[i] = 0;
  }
  TEAM_BARRIER();
  FOR_TEAM(task, count * kMaxGroups, TEAM_SIZE) {
    const int i = task / kMaxGroups, group = task % kMaxGroups;
    uint low = 0, high = shares.rows[group + 1] - shares.rows[group];
    while (low < high) {
      const uint middle = (low + high) / 2;
      const bool ahead =
          precedes(keys[shares.first[group] + middle] & ungrouped, own[i], keypoints);
      low = ahead ? middle + 1 : low;
      high = ahead ? high : middle;
    }
    team_add(ranks + i, low);
  }
  TEAM_BARRIER();
  FOR_TEAM(i, count, TEAM_SIZE) merged[ranks[i]] = own[i];
}

// Keys the first `count` anew, for their final order.
KERNEL(GROUP_SIZE)
void key_again(__global ulong* keys, uint count, __global const ListedKeypoint* keypoints,
               int order) {
  const uint row = get_global_id(0);
  if (row >= count) return;
  const uint index = index_of(keys[row]);
  keys[row] = key_of(keypoints[index], index, order);
}

// Writes the result's columns after its descriptors, in the caller's frame: five floats a keypoint,
// octaves, class ids, for supplied keypoints their indices, and any affine frames.
KERNEL(GROUP_SIZE)
void write_rows(__global const ListedKeypoint* restrict keypoints,
                __global const ulong* restrict keys, uint count, __global const float* supplied,
                __global const float4* affine_frames, Frame frame, uint descriptor_bytes,
                __global uchar* restrict result) {
  const size_t row = get_global_id(0);
  if (row >= count) return;
  const size_t index = index_of(keys[row]);
  const ListedKeypoint k = keypoints[index];
  __global float* floats = (__global float*)(result + (size_t)count * descriptor_bytes);
  __global int* ints = (__global int*)(floats + 5 * (size_t)count);
  floats[5 * row + 0] = supplied ? supplied[5 * index + 0] : rescale(k.x, frame.scale_x);
  floats[5 * row + 1] = supplied ? supplied[5 * index + 1] : rescale(k.y, frame.scale_y);
  floats[5 * row + 2] = supplied ? supplied[5 * index + 2] : k.size * size_scale(frame);
  floats[5 * row + 3] = k.angle_deg;
  floats[5 * row + 4] = k.response;
  ints[row] = k.octave;
  ints[count + row] = k.class_id;
  if (supplied) ints[2 * count + row] = index;
  if (!affine_frames) return;
  vstore4(affine_frames[row] * (floats[5 * row + 2] / 2), row,
          (__global float*)(ints + (supplied ? 3 : 2) * (size_t)count));
}
