//! The template functions whose result differs from run to run.

use serde::{Deserialize, Serialize};

macro_rules! generators {
    ($($variant:ident = $name:literal,)*) => {
        /// A recipe spells each as templates do.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum Generator {
            $(#[serde(rename = $name)] $variant,)*
        }

        impl Generator {
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub fn named(name: &str) -> Option<Self> {
                match name {
                    $($name => Some(Self::$variant),)*
                    _ => None,
                }
            }
        }
    };
}

generators! {
    RandAlphaNum = "randAlphaNum",
    RandAlpha = "randAlpha",
    RandAscii = "randAscii",
    RandNumeric = "randNumeric",
    RandInt = "randInt",
    RandBytes = "randBytes",
    Uuid = "uuidv4",
    Shuffle = "shuffle",
    Bcrypt = "bcrypt",
    Htpasswd = "htpasswd",
    EncryptAes = "encryptAES",
    PrivateKey = "genPrivateKey",
    Authority = "genCA",
    AuthorityWithKey = "genCAWithKey",
    SelfSigned = "genSelfSignedCert",
    SelfSignedWithKey = "genSelfSignedCertWithKey",
    Signed = "genSignedCert",
    SignedWithKey = "genSignedCertWithKey",
    Now = "now",
    // No template function: it reads a key (the second argument) of a Secret (the first) in the release's namespace.
    SecretKey = "secretKey",
}

impl Generator {
    pub fn makes_authority(self) -> bool {
        matches!(self, Self::Authority | Self::AuthorityWithKey)
    }

    pub fn makes_certificate(self) -> bool {
        self.makes_authority()
            || matches!(self, Self::SelfSigned | Self::SelfSignedWithKey | Self::Signed | Self::SignedWithKey)
    }

    /// Whether its last argument is the private key of the certificate that it makes.
    pub fn takes_key(self) -> bool {
        matches!(self, Self::AuthorityWithKey | Self::SelfSignedWithKey | Self::SignedWithKey)
    }

    /// Whether its output is only ever a credential, and never a suffix or a timestamp.
    pub fn makes_credential(self) -> bool {
        self.makes_certificate()
            || matches!(self, Self::PrivateKey | Self::Bcrypt | Self::Htpasswd | Self::EncryptAes)
    }

    /// Whether its output is a new secret, which nothing could give back once it is lost.
    pub fn is_random(self) -> bool {
        !matches!(self, Self::Bcrypt | Self::Htpasswd | Self::EncryptAes | Self::Now | Self::SecretKey)
    }

    /// Whether it draws as many characters as its argument says.
    pub fn draws_text(self) -> bool {
        matches!(self, Self::RandAlphaNum | Self::RandAlpha | Self::RandAscii | Self::RandNumeric)
    }

    /// How many of its leading arguments are lengths and names. `None` where they may be secret.
    pub fn public_arguments(self) -> Option<usize> {
        match self {
            Self::Shuffle | Self::Bcrypt | Self::Htpasswd | Self::EncryptAes | Self::Now => None,
            Self::PrivateKey => Some(1),
            Self::SelfSigned | Self::SelfSignedWithKey | Self::Signed | Self::SignedWithKey => Some(4),
            _ => Some(2),
        }
    }
}

impl std::fmt::Display for Generator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        formatter.write_str(self.name())
    }
}
