"""What happens to a message: encode, fade, add noise, lose, receive."""

from fadenet.links.channel import Channel, OpenChannel, Use
from fadenet.links.codec import BITS_A_NUMBER, Codec, Sparse
from fadenet.links.compression import Differential, Partial
from fadenet.links.effect import Effect, LinkMoments, Signal
from fadenet.links.fading import Fading
from fadenet.links.gain import PathLoss
from fadenet.links.links import Links
