include: lap-30.yaml
description: The same lap at 144 frames a second.
vars: {fps: 144}
