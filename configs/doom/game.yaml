description: Debian's Crispy Doom plays the first demo of Freedoom as fast as it can, with no window.
command: [/usr/games/crispy-doom, -iwad, /usr/share/games/doom/freedoom1.wad, -nosound, -nodraw, -nogui, -timedemo, demo1]
env: {SDL_VIDEODRIVER: dummy, XDG_DATA_HOME: .}
exit_code: 255 # A timed demo ends with an error message, which gives the frame rate.
target:
  address_files: [addresses.json]
