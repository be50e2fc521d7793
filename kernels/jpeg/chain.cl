// Follows the leaps from the scan's first bit, and notes where this true path enters each tile. A
// work-group an image. Each work-item crosses a run of tiles from where its neighbour came out,
// until nothing changes: in two rounds if paths merge, and in kJpegTeam if they never do.

KERNEL(kJpegTeam)
void jpeg_chain(BATCH_PARAMETERS, __global const JpegLink* restrict leaps,
                __global JpegPlace* restrict entries) {
  __local JpegPlace exits[kJpegTeam];
  __local uint changed;
  const JpegRow row = rows[get_group_id(0)];
  const Jpeg jpeg = open_jpeg(staged, row);
  leaps += (size_t)row.first_tile * kJpegTeam;

  const uint rank = get_local_id(0), tile_nodes = jpeg.tile_pieces * jpeg.guesses;
  const uint tiles = (jpeg.nodes - 1) / tile_nodes + 1, run = (tiles - 1) / kJpegTeam + 1;
  const uint end = min((rank + 1) * run * tile_nodes, jpeg.nodes);
  uint entry = min(rank * run * tile_nodes, jpeg.nodes);
  bool stale = true;
  JpegPlace exit;
  do {
    if (stale) {
      exit = (JpegPlace){entry, 0, 0};
      while (exit.node < end) exit = follow_link(exit, leaps[exit.node]);
    }
    barrier(CLK_LOCAL_MEM_FENCE);
    exits[rank] = exit;
    if (rank == 0) changed = 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    const uint true_entry = rank == 0 ? 0 : exits[rank - 1].node;
    stale = true_entry != entry;
    entry = true_entry;
    if (stale) atomic_or(&changed, 1);
    barrier(CLK_LOCAL_MEM_FENCE);
  } while (changed);

  JpegPlace place = {entry, 0, 0};
  for (uint i = 0; i < rank && rank * run < tiles; ++i) {
    place.dc += exits[i].dc;
    place.blocks = add_sat(place.blocks, exits[i].blocks);
  }
  for (uint tile = rank * run; tile < min((rank + 1) * run, tiles); ++tile) {
    entries[row.first_tile + tile] = place;
    if (place.node < min((tile + 1) * tile_nodes, jpeg.nodes))
      place = follow_link(place, leaps[place.node]);
  }
}
