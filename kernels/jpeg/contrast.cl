// Looks at the scattered pixels by which the host tells that an image needs no warning about its
// contrast (engine/image/levels.cc). A work-group an image.

KERNEL(kJpegTeam)
void jpeg_contrast(BATCH_PARAMETERS, __global const uchar* restrict pixels,
                   __global JpegVerdict* restrict verdicts) {
  __local uint darkest, brightest;
  const uint image = get_group_id(0), rank = get_local_id(0);
  const JpegRow row = rows[image];
  const JpegPicture picture = open_jpeg(staged, row).header->picture;
  if (rank == 0) darkest = 255, brightest = 0;
  barrier(CLK_LOCAL_MEM_FENCE);

  const ulong count = (ulong)picture.width * picture.height, step = picture.sample_step;
  for (ulong i = rank * step; i < count; i += kJpegTeam * step) {
    const uint level = pixels[row.pixels_offset + i];
    atomic_min(&darkest, level);
    atomic_max(&brightest, level);
  }
  barrier(CLK_LOCAL_MEM_FENCE);

  if (rank == 0 && brightest - darkest < picture.least_range &&
      verdicts[image].pixels == kJpegSound) {
    verdicts[image].pixels = kJpegFaint;
  }
}
