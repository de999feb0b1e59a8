"""Remove a cradle from an X-ray: members, then shadow, then grain (Fodor et al., doi:10.5201/ipol.2017.174)."""
