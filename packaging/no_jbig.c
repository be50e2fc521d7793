// Stands in for JBIG-KIT, which is under the GPL, beside the libtiff of a bundle or a wheel. JBIG
// holds only black and white pages, and such a TIFF file is refused with these words.

const char* jbg_strerror(void) {
  return "bundles and wheels of fovea leave JBIG compression out; convert the file to PNG";
}

int jbg_dec_in(void) { return 1; }  // Anything but 0 is a failure.
int jbg_newlen(void) { return 1; }
void jbg_dec_init(void) {}
void jbg_dec_free(void) {}

// libtiff links these, but after that failure it never calls them.
void jbg_dec_getimage(void) {}
void jbg_dec_getsize(void) {}
void jbg_enc_free(void) {}
void jbg_enc_init(void) {}
void jbg_enc_out(void) {}
