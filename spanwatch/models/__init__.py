"""Where stiffness is lost and how much: Fre-GraRMSC1, the networks and the scan."""
